//go:build unix

package main

func Example() {
	main()
	// Output:
	// After resp_1: [
	//   {
	//     "type": "apply_patch_call_output",
	//     "call_id": "call_1",
	//     "status": "completed",
	//     "output": "Success. Updated the following files:\nA menu.txt\n"
	//   },
	//   {
	//     "type": "apply_patch_call_output",
	//     "call_id": "call_2",
	//     "status": "failed",
	//     "output": "menu.txt, hunk 1, patch line 1: the old lines were not found. The closest place starts at line 1, and first differs here:\n  patch line 2: `black tea`\n  file line 1: `green tea`\nThe file has:\n  1|green tea\n  2|scones\nCopy the context and `-` lines from the file as it is now, and leave out no line between them.\nNo file was changed."
	//   }
	// ]
	// After resp_2: [
	//   {
	//     "type": "apply_patch_call_output",
	//     "call_id": "call_3",
	//     "status": "completed",
	//     "output": "Success. Updated the following files:\nM menu.txt\n"
	//   }
	// ]
	// The model is done: "coffee\nscones\n"
	// Rewound to before call_3: "green tea\nscones\n"
}
