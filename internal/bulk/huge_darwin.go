package bulk

func askForHugePages([]byte) {}
