//go:build unix

package main

import "syscall"

func Example() {
	defer syscall.Umask(syscall.Umask(0o022))
	main()
	// Output:
	// 1. Take a snapshot of this:
	//    -rwxr-xr-x  brew.sh      "#!/bin/sh\necho tea\n"
	//    -rw-r--r--  notes.txt    "buy milk\n"
	//
	// 2. Apply a patch. The moved script stays executable:
	// Success. Updated the following files:
	// A README.md
	// M bin/brew.sh
	// D notes.txt
	//    -rw-r--r--  README.md    "Run bin/brew.sh.\n"
	//    -rwxr-xr-x  bin/brew.sh  "#!/bin/sh\necho coffee\n"
	//
	// 3. A bad patch changes nothing, and the message is for the model:
	// bin/brew.sh, hunk 1, patch line 4: the old lines were not found. The closest place starts at line 1, and first differs here:
	//   patch line 6: `echo cocoa`
	//   file line 2: `echo coffee`
	// The file has:
	//   1|#!/bin/sh
	//   2|echo coffee
	// Copy the context and `-` lines from the file as it is now, and leave out no line between them.
	// No file was changed.
	//
	// 4. Roll back:
	//    -rwxr-xr-x  brew.sh      "#!/bin/sh\necho tea\n"
	//    -rw-r--r--  notes.txt    "buy milk\n"
}
