package bulk

func askForHugePages([]byte) {}

func discard([]byte) {}
