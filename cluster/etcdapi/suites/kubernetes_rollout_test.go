package suites

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/heliograph-kv/heliograph/cluster/etcdapi/suites/site"
)

const deployFiles = "../../../docs/deploy/"

// The controllers are real. The test plays the kubelet, and so says which pods are ready.
func TestARolloutTakesNoPodWhileAnotherIsDown(t *testing.T) {
	onlyWithAll(t)
	a := newAuthority(t)
	s, _, etcdFlags := securedSite(t, a)
	k := newKubernetes(t, a)
	k.startServer(append(etcdFlags, "--etcd-servers", "https://"+s.Nodes[0].Etcd)...)
	k.startControllers()
	t.Setenv("KUBECONFIG", k.kubeconfig())
	t.Setenv("KUBECACHEDIR", t.TempDir())
	kubectl := func(args ...string) string { return run(t, "kubectl", args...) }
	setReady := func(pod, ready string) {
		kubectl("patch", "pod", "heliograph-"+pod, "--subresource=status", "--patch", `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "`+ready+`"}]}}`)
	}
	await := func(kind, path, want string) {
		t.Helper()
		site.Await(t, time.Minute, want, func() error {
			got := strings.TrimSpace(kubectl("get", kind, "--output=jsonpath={.items[*]"+path+"}"))
			return errorUnless(got == want, "it is %q", got)
		})
	}
	awaitImages := func(want string) { t.Helper(); await("pods", ".spec.containers[0].image", want) }

	kubectl("apply", "--validate=strict", "--filename", deployFiles+"kubernetes.yaml")
	awaitImages("heliograph heliograph heliograph")
	setReady("0", "True")
	setReady("1", "True")
	setReady("2", "True")
	await("pdb", ".status.disruptionsAllowed", "1")
	kubectl("set", "image", "statefulset/heliograph", "heliograph=new")
	setReady("1", "False")
	await("pdb", ".status.disruptionsAllowed", "0")

	rollout := start(t, exec.Command(deployFiles+"rollout.sh"))
	awaitRefusal := func(pod string, after int) {
		site.Await(t, time.Minute, "a refusal", func() error {
			return errorUnless(strings.Contains(rollout.output()[after:], "heliograph-"+pod+": Error from server (TooManyRequests)"), "it says %s", rollout.output())
		})
	}
	// The pod that is down may go, and no other until its successor is ready.
	awaitImages("heliograph new heliograph")
	awaitRefusal("2", 0)
	awaitImages("heliograph new heliograph")
	setReady("1", "True")
	var images string
	site.Await(t, time.Minute, "a second pod to be replaced", func() error {
		images = kubectl("get", "pods", "--output=jsonpath={.items[*].spec.containers[0].image}")
		return errorUnless(strings.Count(images, "new") > 1, "there are %s", images)
	})
	second, third := "0", "2"
	if strings.HasPrefix(images, "heliograph") {
		second, third = third, second
	}
	awaitRefusal(third, strings.LastIndex(rollout.output(), "heliograph-"+third))
	awaitImages(strings.TrimSpace(images))
	setReady(second, "True")
	awaitImages("new new new")
	setReady(third, "True")
	site.Await(t, time.Minute, "the rollout to end", func() error {
		return errorUnless(strings.Contains(rollout.output(), "pod/heliograph-2 condition met"), "it says %s", rollout.output())
	})
}
