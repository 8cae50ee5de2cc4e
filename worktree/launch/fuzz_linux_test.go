package launch

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// An accepted configuration names a real sandbox, and means the same once it
// has been through the snapshot.
func FuzzConfig(f *testing.F) {
	for _, seed := range []string{
		`{"repo":"r","name":"x","command":["a"],"env":{"A":"b"},"agent":[1,{"x":null}],"allow_read":["../a"]}`,
		"\ufeff{\r\n\"launcher\":{\"program\":\"/p\",\"read_dir\":[\"{path}\"]}}", `{"sandbox":"none"}`, `{"launcher":null}{`, `{"a`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		spec, err := parseSpec(data)
		if err != nil {
			return
		}
		if !slices.Contains([]Sandbox{Landlock, Bubblewrap, External}, spec.sandbox()) {
			t.Fatalf("the sandbox is %q", spec.sandbox())
		}
		spec.anchorAt("/config")
		stored, err := json.Marshal(spec.storable())
		if err != nil {
			t.Fatal(err)
		}
		var again Spec
		if err := json.Unmarshal(stored, &again); err != nil {
			t.Fatal(err)
		}
		again.anchorAt("/snapshot")
		if restored, _ := json.Marshal(again); !bytes.Equal(stored, restored) {
			t.Fatalf("%s became %s", stored, restored)
		}
		if spec.check() == nil && again.check() != nil {
			t.Fatalf("%s is no longer valid", stored)
		}
	})
}

// Whatever bytes come from the sandbox, the launcher reads within its limit,
// and releases only for the nonce and a denial.
func FuzzChannel(f *testing.F) {
	for _, body := range []string{`{"nonce":"N","answers":[13]}`, `{"nonce":"N","answers":[0]}`, `{"answers":[2,2]}`, "null", ""} {
		f.Add(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...))
	}
	f.Add([]byte{0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0})
	f.Fuzz(func(t *testing.T, data []byte) {
		ours, theirs, err := socketPair()
		if err != nil {
			t.Fatal(err)
		}
		defer ours.Close()
		go func() {
			_, _ = io.Copy(theirs, bytes.NewReader(data))
			theirs.Close()
		}()
		var proof attestation
		if _, err := (channel{ours, maxFromHelper}).receive(&proof); err != nil {
			return
		}
		size := binary.BigEndian.Uint32(data)
		if size > maxFromHelper || !json.Valid(data[4:4+size]) {
			t.Fatalf("accepted %q", data)
		}
		released := confinement{Nonce: "N", Probes: []probe{{Path: "/dev/null"}}}.judge(proof) == nil
		if released != (proof.Nonce == "N" && len(proof.Answers) == 1 && slices.Contains([]unix.Errno{1, 2, 13, 30}, proof.Answers[0])) {
			t.Fatalf("released is %v for %+v", released, proof)
		}
	})
}

// A test binary cannot make another ABI's system call, so this runs the filter
// in an interpreter.
func TestW17_ForeignABIsAreRefused(t *testing.T) {
	raw, err1 := filter{}.assemble()
	native, err2 := auditArch()
	code, _ := bpf.Disassemble(raw)
	vm, err3 := bpf.NewVM(code)
	if err := errors.Join(err1, err2, err3); err != nil {
		t.Fatal(err)
	}
	for _, c := range [][3]uint32{
		{unix.SYS_GETPID, native, unix.SECCOMP_RET_ALLOW},
		{unix.SYS_GETPID, unix.AUDIT_ARCH_I386, unix.SECCOMP_RET_KILL_PROCESS},
		{unix.SYS_GETPID | 0x40000000, native, unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	} {
		call := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, c[0]), c[1])
		if got, err := vm.Run(append(call, make([]byte, 56)...)); err != nil || uint32(got) != c[2] {
			t.Errorf("%#x gave %#x, %v", c, got, err)
		}
	}
}

func TestW15_RightsFollowTheABI(t *testing.T) {
	for abi, want := range map[int][2]uint64{3: {0x7fff, 0}, 5: {0xffff, 0}, 6: {0xffff, 3}, 9: {0x1ffff, 3}} {
		if attr := landlockRuleset(abi, false); [2]uint64{attr.Handled_access_fs, attr.Scoped} != want {
			t.Errorf("ABI %d: %+v", abi, attr)
		}
	}
}
