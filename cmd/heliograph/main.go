package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"

	"github.com/heliograph-kv/heliograph/cluster"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

type commandLine struct {
	Serve serveCommand `cmd:"" group:"Run" help:"Run one node."`
	Local localCommand `cmd:"" group:"Run" help:"Run a whole site, or linked ones, on this machine, until Ctrl-C."`
	Drill drillCommand `cmd:"" group:"Run" help:"Kill a trial site's primary under load, and report the downtime and any loss."`

	Put     putCommand     `cmd:"" group:"Read and write" help:"Store a value."`
	Get     getCommand     `cmd:"" group:"Read and write" help:"Print a value."`
	Del     delCommand     `cmd:"" aliases:"delete" group:"Read and write" help:"Delete a key, or a range of keys."`
	Touch   touchCommand   `cmd:"" group:"Read and write" help:"Move a key's expiry, and leave its value and version."`
	Scan    scanCommand    `cmd:"" group:"Read and write" help:"List keys and values, in order, as of one moment."`
	Watch   watchCommand   `cmd:"" group:"Read and write" help:"Print a tree's changes as they are made, until Ctrl-C."`
	History historyCommand `cmd:"" group:"Read and write" help:"Use a tree that keeps its past."`
	Trees   treesCommand   `cmd:"" group:"Read and write" help:"List the trees, or drop one."`
	Import  importCommand  `cmd:"" group:"Read and write" help:"Store the lines of a JSON Lines file, or the keys of an etcd."`
	Export  exportCommand  `cmd:"" group:"Read and write" help:"Print a tree as JSON Lines, as of one moment."`

	Txn    txnCommand    `cmd:"" group:"Coordinate" help:"Change keys of several trees, all or none."`
	Read   readCommand   `cmd:"" group:"Coordinate" help:"Print keys of several trees, as of one moment."`
	Lease  leaseCommand  `cmd:"" group:"Coordinate" help:"Use a lease, whose keys go when it is no longer renewed."`
	Lock   lockCommand   `cmd:"" group:"Coordinate" help:"Run a command while holding a lock."`
	Holder holderCommand `cmd:"" group:"Coordinate" help:"Print who holds a lock."`

	Counters  countersCommand  `cmd:"" group:"Merge between sites" help:"Use a tree of counters, in which every site's adds count."`
	Sets      setsCommand      `cmd:"" group:"Merge between sites" help:"Use a tree of sets, in which an add beats a concurrent remove."`
	Registers registersCommand `cmd:"" group:"Merge between sites" help:"Use a tree of registers, which keep concurrent values."`

	Status     statusCommand     `cmd:"" group:"Operate" help:"Show the site's health, its members and its links."`
	Failover   failoverCommand   `cmd:"" group:"Operate" help:"Hand over to another primary."`
	Member     memberCommand     `cmd:"" group:"Operate" help:"List or change the site's members."`
	Link       linkCommand       `cmd:"" group:"Operate" help:"List or change the links to other sites."`
	Drain      drainCommand      `cmd:"" group:"Operate" help:"Refuse writes, and wait until every linked site has caught up."`
	Undrain    undrainCommand    `cmd:"" group:"Operate" help:"Take writes again."`
	Backup     backupCommand     `cmd:"" group:"Operate" help:"Save the whole site to a file, or verify one. \"serve --restore-from\" restores it."`
	Archive    archiveCommand    `cmd:"" group:"Operate" help:"Keep a backup and every change since, so that any moment can be restored, until Ctrl-C."`
	Restore    restoreCommand    `cmd:"" group:"Operate" help:"Put one tree back into a running site, from a backup or an archive."`
	Verify     verifyCommand     `cmd:"" group:"Operate" help:"Have every data node read through its copy now, and compare the copies."`
	Recover    recoverCommand    `cmd:"" group:"Operate" help:"Make a site of one from a stopped node, when the majority is gone for good."`
	Frame      frameCommand      `cmd:"" group:"Operate" help:"Look inside what one site sends another."`
	Secret     secretCommand     `cmd:"" group:"Operate" help:"Print a new random secret, for a secret file or a token file."`
	Version    versionCommand    `cmd:"" group:"Operate" help:"Print the version."`
	Completion completionCommand `cmd:"" group:"Operate" help:"Print a script that makes a shell complete commands and flags."`
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for an orderly end; a second one ends the process.
	context.AfterFunc(ctx, stop)

	if len(args) == 0 {
		args = []string{"--help"}
	}
	restoreVariables := hideUnmeantVariables()
	parser := newParser(&commandLine{})
	kongplete.Complete(parser)
	command, err := parser.Parse(allowNegativeAmount(args))
	if err == nil {
		err = checkFilled(command)
	}
	restoreVariables()
	unknown := findUnknownVariables(parser)
	// A node has a log for them.
	if err != nil || command.Command() != "serve" {
		for _, warning := range unknown {
			fmt.Fprintln(os.Stderr, "heliograph: warning:", warning)
		}
	}
	if err != nil {
		help := "heliograph"
		if usage, ok := errors.AsType[*kong.ParseError](err); ok && usage.Context != nil && usage.Context.Selected() != nil {
			help = "heliograph " + commandName(usage.Context.Selected())
		} else if strings.HasPrefix(args[0], "-") {
			err = fmt.Errorf("%w; flags go after the command, as in \"heliograph status -e HOST:PORT\"", err)
		}
		fmt.Fprintf(os.Stderr, "heliograph: %v\nRun \"%s --help\" for usage.\n", err, help)
		return exitUsage
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(unknown); err != nil {
		if status, ok := errors.AsType[exitStatus](err); ok {
			return int(status)
		}
		fmt.Fprintln(os.Stderr, "heliograph:", explain(err))
		return exitFailure
	}
	return 0
}

// checkFilled refuses an empty value for a flag whose absence would do harm, as from a script's unset variable.
func checkFilled(command *kong.Context) error {
	for _, step := range command.Path {
		if flag := step.Flag; flag != nil && flag.Tag.Has("filled") && flag.Target.Len() == 0 {
			return fmt.Errorf("--%s is empty", flag.Name)
		}
	}
	return nil
}

func newParser(line *commandLine) *kong.Kong {
	return kong.Must(line,
		kong.Name("heliograph"),
		kong.Description(`A replicated key-value store. To try it, run "heliograph local".`),
		kong.Vars{"api": "127.0.0.1:7400"},
		kong.DefaultEnvars("HELIOGRAPH"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.KindMapper(reflect.String, kong.MapperFunc(decodeVerbatim)),
		kong.PostBuild(addExamples),
	)
}

// decodeVerbatim replaces kong's own decoder, which passes an argument through
// JSON and so changes any bytes in a key or a value that are not UTF-8.
func decodeVerbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	if err == nil {
		target.SetString(token.String())
	}
	return err
}

type secretCommand struct{}

func (secretCommand) Run() error {
	_, err := fmt.Println(cluster.NewSecret())
	return err
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println("heliograph", cluster.Version())
	return err
}
