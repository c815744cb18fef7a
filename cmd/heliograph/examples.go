package main

import (
	"strings"

	"github.com/alecthomas/kong"
)

// examples has, for each command, the lines that its help shows.
var examples = map[string][]string{
	"serve": {
		"heliograph serve",
		"heliograph serve --name n0 --founders n0=127.0.0.1:7500,n1=127.0.0.1:7501",
		"heliograph serve --name n2 --role witness --dir n2 --api 127.0.0.1:7402 \\\n    --listen 127.0.0.1:7502 --join 127.0.0.1:7500",
		"heliograph serve --dir restored --restore-from site.backup",
		"heliograph serve --dir restored --restore-from archive --restore-at 10m",
	},
	"local": {"heliograph local", "heliograph local --sites 2 --dir trial", "heliograph local --etcd"},
	"drill": {"heliograph drill", "heliograph drill --duration 30s --writers 64"},

	"put":    {"heliograph put users ada hello", "heliograph put sessions s1 ada --ttl 30s --if-absent", "heliograph put photos ada < ada.jpg"},
	"get":    {"heliograph get users ada", "heliograph get photos ada > ada.jpg", "heliograph get users ada --json"},
	"del":    {"heliograph del users ada", "heliograph del users --prefix a", "heliograph del logs --end 2025 --yes"},
	"scan":   {"heliograph scan users --prefix a", "heliograph scan logs --reverse --limit 10 --json"},
	"watch":  {"heliograph watch users", "heliograph watch users --prefix a --initial --json"},
	"import": {"heliograph import quakes earthquakes.jsonl --key id", "heliograph export users | heliograph import copy -", "heliograph import --from-etcd 127.0.0.1:2379"},
	"export": {"heliograph export users > users.jsonl"},

	"history put":       {"heliograph history put config colour blue", "heliograph history put config colour red --if-revision 2"},
	"history get":       {"heliograph history get config colour", "heliograph history get config colour --revision 2 --json"},
	"history del":       {"heliograph history del config colour", "heliograph history del config --prefix old/"},
	"history revisions": {"heliograph history revisions config"},
	"history compact":   {"heliograph history compact config 100"},

	"touch":        {"heliograph touch sessions s1 30m"},
	"txn":          {`heliograph txn '{"ops":[{"op":"add","tree":"stock","mode":"counter","key":"apples","amount":-1,"at_least":0}]}'`, "heliograph txn < sale.json"},
	"read":         {"heliograph read stock/apples orders/o-17"},
	"lease grant":  {"heliograph lease grant 10s"},
	"lease renew":  {"heliograph lease renew 4f1c29d07a6be385"},
	"lease keep":   {"heliograph lease keep 4f1c29d07a6be385"},
	"lease get":    {"heliograph lease get 4f1c29d07a6be385"},
	"lease list":   {"heliograph lease list"},
	"lease revoke": {"heliograph lease revoke 4f1c29d07a6be385"},
	"lock":         {"heliograph lock jobs report -- ./report.sh --daily", "heliograph lock jobs report --wait 0 -- ./report.sh"},
	"holder":       {"heliograph holder jobs report"},

	"trees list":    {"heliograph trees", "heliograph trees --long"},
	"trees drop":    {"heliograph trees drop users"},
	"counters add":  {"heliograph counters add hits home", "heliograph counters add stock apples -3 --at-least 0"},
	"counters get":  {"heliograph counters get hits home"},
	"counters del":  {"heliograph counters del hits home"},
	"sets add":      {"heliograph sets add groups admins ada alan"},
	"sets remove":   {"heliograph sets remove groups admins alan"},
	"sets get":      {"heliograph sets get groups admins"},
	"sets contains": {"heliograph sets contains groups admins ada"},
	"sets del":      {"heliograph sets del groups admins"},
	"registers put": {"heliograph registers put settings theme dark"},
	"registers get": {"heliograph registers get settings theme"},
	"registers del": {"heliograph registers del settings theme"},

	"status":         {"heliograph status", "heliograph status --wait protected --json"},
	"failover":       {"heliograph failover", "heliograph failover --to n1"},
	"member list":    {"heliograph member list"},
	"member remove":  {"heliograph member remove n3"},
	"member promote": {"heliograph member promote n3"},
	"member demote":  {"heliograph member demote n3"},
	"link add":       {"heliograph link add west --addr 127.0.0.1:7600,127.0.0.1:7601 --all", "heliograph link add west --addr 127.0.0.1:7600 --trees 'users,logs-*'", "heliograph link add west --addr 127.0.0.1:7600 --send catalogue --receive 'west-*'"},
	"link conflicts": {"heliograph link conflicts", "heliograph link conflicts --trees stock --limit 10000 --json"},
	"link reverse":   {"heliograph link reverse west --trees catalogue", "heliograph link reverse east --trees catalogue --force"},
	"link list":      {"heliograph link list"},
	"link remove":    {"heliograph link remove west"},
	"link wait":      {"heliograph link wait west --timeout 10m"},
	"link resolve":   {"heliograph link resolve west --merge", "heliograph link resolve west --discard-local --trees users"},
	"drain":          {"heliograph drain --timeout 10m"},
	"undrain":        {"heliograph undrain"},
	"backup":         {"heliograph backup site.backup", "heliograph backup site.backup --recipients-file keys.pub", "heliograph backup --verify site.backup"},
	"archive":        {"heliograph archive /backups/east --keep 72h", "heliograph archive /backups/east --list"},
	"restore":        {"heliograph restore site.backup --tree users", "heliograph restore /backups/east --tree users --at 10m --as users-before"},
	"verify":         {"heliograph verify"},
	"recover":        {"heliograph recover --dir data --force"},
	"frame inspect":  {"heliograph frame inspect captured.frame --dictionary 7=users.dict"},
	"secret":         {"heliograph secret > site.secret"},
	"version":        {"heliograph version"},
	"completion":     {"source <(heliograph completion bash)", "heliograph completion fish | source"},
}

// addExamples gives each command its examples, and a group the first of each of its commands.
func addExamples(parser *kong.Kong) error {
	for _, command := range parser.Model.Leaves(true) {
		for i, line := range examples[commandName(command)] {
			addExample(command, line)
			if i == 0 && command.Parent.Type == kong.CommandNode {
				addExample(command.Parent, line)
			}
		}
	}
	return nil
}

func addExample(command *kong.Node, line string) {
	if command.Detail == "" {
		command.Detail = "Examples:\n"
	}
	command.Detail += "\n  " + line
}

// commandName is the words that select a command, where Path would add its aliases.
func commandName(command *kong.Node) string {
	if command.Type != kong.CommandNode {
		return ""
	}
	return strings.TrimSpace(commandName(command.Parent) + " " + command.Name)
}
