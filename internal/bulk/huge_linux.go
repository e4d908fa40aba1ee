package bulk

import "syscall"

// askForHugePages relies on the runtime starting a large allocation on a page.
func askForHugePages(buffer []byte) { _ = syscall.Madvise(buffer, syscall.MADV_HUGEPAGE) }
