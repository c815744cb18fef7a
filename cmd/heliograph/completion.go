package main

import "fmt"

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"The shell: ${enum}."`
}

// Each script runs the command with the line so far in COMP_LINE, which kongplete
// answers, and offers files where that has nothing.
var completionScripts = map[string]string{
	"bash": "complete -o default -C heliograph heliograph\n",
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\ncomplete -o default -C heliograph heliograph\n",
	"fish": "complete -c heliograph -a '(COMP_LINE=(commandline -cp) heliograph)'\n",
}

func (c *completionCommand) Run() error {
	_, err := fmt.Print(completionScripts[c.Shell])
	return err
}
