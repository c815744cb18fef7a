package crashfs

import (
	"io"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ReadFile returns a file's contents.
func ReadFile(t testing.TB, fs vfs.FS, path string) []byte {
	t.Helper()
	file, err := fs.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	contents, err := io.ReadAll(file)
	if err != nil {
		t.Fatal(err)
	}
	return contents
}

// WriteFile makes or replaces a file, and syncs its contents.
func WriteFile(t testing.TB, fs vfs.FS, path string, contents []byte) {
	t.Helper()
	if err := fs.MkdirAll(fs.PathDir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	file, err := fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	// A vfs.File may scribble on what it is given.
	if _, err := file.Write(slices.Clone(contents)); err != nil {
		t.Fatal(err)
	}
	if err := file.Sync(); err != nil {
		t.Fatal(err)
	}
}

// FlipBit damages one byte of a file.
func FlipBit(t testing.TB, fs vfs.FS, path string, offset int) {
	t.Helper()
	flipped := ReadFile(t, fs, path)[offset] ^ 1<<(offset%8)
	file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := file.WriteAt([]byte{flipped}, int64(offset)); err != nil {
		t.Fatal(err)
	}
}

// List returns the sorted names in a directory.
func List(t testing.TB, fs vfs.FS, dir string) []string {
	t.Helper()
	names, err := fs.List(dir)
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(names)
	return names
}
