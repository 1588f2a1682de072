package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// Name is the node's host name, and the name of its Node object.
	Name = "node"
	// Address is the node's IP address. It is also the cluster IP of the Service "kubernetes",
	// so that Pods find the API server without kube-proxy.
	Address = "10.96.0.1"

	tempDir = "/run/tmp"
)

// kubeletSettings are the kernel settings that a kubelet insists on. They belong to no namespace.
var kubeletSettings = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// setUpNamespaces makes the new namespaces of the calling thread fit for a kubelet.
func setUpNamespaces(cgroupName string) error {
	if err := mountPrivateFolders(); err != nil {
		return err
	}
	own, err := ownCgroups()
	if err != nil {
		return err
	}
	if err := own.nested(cgroupName).enter(); err != nil {
		return err
	}
	if err := maskKernelSettings(); err != nil {
		return err
	}
	return setUpNetwork()
}

// mountPrivateFolders covers the folders that the kubelet and containerd write to, whatever their configuration says.
func mountPrivateFolders() error {
	for _, m := range []mount{
		// First no mount may propagate to the machine. Then the kubelet's must propagate to containers.
		{target: "/", flags: syscall.MS_REC | syscall.MS_PRIVATE},
		{target: "/", flags: syscall.MS_REC | syscall.MS_SHARED},
		{target: "/proc", kind: "proc"},
		{target: "/run", kind: "tmpfs", options: "mode=755"},
		{target: "/var/log", kind: "tmpfs", options: "mode=755"},
	} {
		if err := m.do(); err != nil {
			return err
		}
	}
	for _, dir := range []string{tempDir, "/run/lib/upper", "/run/lib/work"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	// This one stays readable, since the home folders of some CI systems are in it.
	return mount{target: "/var/lib", kind: "overlay", options: "lowerdir=/var/lib,upperdir=/run/lib/upper,workdir=/run/lib/work"}.do()
}

// maskKernelSettings shows the kubelet the values that it wants, in plain files. The machine keeps its own.
func maskKernelSettings() error {
	for name, value := range kubeletSettings {
		setting, mask := filepath.Join("/proc/sys", name), filepath.Join("/run", strings.ReplaceAll(name, "/", "."))
		if _, err := os.Stat(setting); err != nil {
			continue
		}
		if err := os.WriteFile(mask, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := (mount{source: mask, target: setting, flags: syscall.MS_BIND}).do(); err != nil {
			return err
		}
	}
	return nil
}

func setUpNetwork() error {
	if err := syscall.Sethostname([]byte(Name)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	// With IPv6, each new Pod gives this namespace one more address, at which Chromium drops all its requests.
	err := os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0o644)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("turn IPv6 off in the node's network namespace: %w", err)
	}
	for _, args := range [][]string{
		{"ip", "link", "set", "lo", "up"},
		{"ip", "address", "add", Address + "/32", "dev", "lo"},
	} {
		if _, err := runCommand(exec.CommandContext(context.Background(), "busybox", args...)); err != nil {
			return err
		}
	}
	return nil
}

// A mount holds the arguments of mount(2).
type mount struct {
	source, target, kind, options string
	flags                         uintptr
}

func (m mount) do() error {
	source := m.source
	if source == "" {
		source = m.kind
	}
	if err := syscall.Mount(source, m.target, m.kind, m.flags, m.options); err != nil {
		return fmt.Errorf("mount %s: %w", m.target, err)
	}
	return nil
}
