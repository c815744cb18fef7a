package cluster_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	_ "github.com/heliograph-kv/heliograph/cluster/etcdapi" // The manual lists its files too.
)

func TestOurProtobufFilesRegisterUnderOurName(t *testing.T) {
	ours := 0
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if strings.HasPrefix(file.Options().(*descriptorpb.FileOptions).GetGoPackage(), "github.com/heliograph-kv/") {
			if ours++; !strings.HasPrefix(file.Path(), "heliograph/") {
				t.Errorf("%s is not under heliograph/", file.Path())
			}
		}
	}
	if ours == 0 {
		t.Error("none of our files is registered")
	}
}

func TestTheManualListsTheProtobufFilesWithBareNames(t *testing.T) {
	var registered, listed []string
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if !strings.Contains(file.Path(), "/") {
			registered = append(registered, file.Path())
		}
	}
	manual, err := os.ReadFile("../docs/go.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile("`(\\w+\\.proto)`").FindAllSubmatch(manual, -1) {
		listed = append(listed, string(match[1]))
	}
	slices.Sort(registered)
	if slices.Sort(listed); !slices.Equal(listed, registered) {
		t.Errorf("docs/go.md lists %v, and the dependencies register %v", listed, registered)
	}
}

func TestAHostCanRegisterFilesNamedLikeOurs(t *testing.T) {
	// A copy, since nothing can be taken out of the global registry again.
	var files protoregistry.Files
	register := func(file protoreflect.FileDescriptor) {
		if err := files.RegisterFile(file); err != nil {
			t.Error(err)
		}
	}
	for file := range protoregistry.GlobalFiles.RangeFiles {
		register(file)
	}
	for _, name := range []string{"client.proto", "state.proto", "watch.proto"} {
		file, err := protodesc.NewFile(&descriptorpb.FileDescriptorProto{Name: &name, Package: new("host")}, nil)
		if err != nil {
			t.Fatal(err)
		}
		register(file)
	}
}
