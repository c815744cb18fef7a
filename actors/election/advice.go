package election

import (
	"fmt"
	"slices"
	"strings"
)

// What an operator should do about each kind of trouble.
const (
	adviceToWait       = "Wait: this passes by itself."
	adviceToStart      = "Start the missing node, or mend the network to it. If its disk is lost, start it with an empty directory."
	adviceToRecover    = "Start the missing nodes, or mend the network to them. Only if their disks are lost for good, run 'heliograph recover' on a surviving data node."
	adviceForCut       = "Mend the network between the two nodes. Restarting either will not help."
	adviceForStall     = "Check that disk, and what else is using it."
	adviceForDamage    = "Check that node's disk. The node is seeded again by itself."
	adviceForSpace     = "Delete keys, free other space or grow the disk. Writes then resume by themselves."
	adviceForCatchUp   = "Wait for the node to catch up. If it does not gain, give it a faster disk or network."
	adviceForShutdown  = "Start the node again once it has stopped."
	adviceForLevel     = "Start that node on this release, without --max-level."
	adviceForTwoVoters = "Start a third node with --role witness and --join."
	adviceForMinCopies = "Bring back or add a data node, or start the primary with a lower --min-copies."
	adviceForRemoved   = "Stop this node."
	adviceForFounders  = "Start every founder with the same --founders, and check that they reach each other's peer addresses."
	adviceForJoining   = "Check that the site has a primary, and that this node and its members reach each other's peer addresses."
	adviceFromRelease1 = "Start any member that is down, and check the network and the disk of each that the reason names."
)

// trouble is why a site is not healthy, and what to do. The zero value is no trouble.
type trouble struct{ reason, advice string }

func troubled(advice, format string, args ...any) trouble {
	return trouble{fmt.Sprintf(format, args...), advice}
}

// together makes one of several troubles, and gives each piece of advice once.
func together(troubles ...trouble) trouble {
	var reasons, advice []string
	for _, t := range troubles {
		if reasons = append(reasons, t.reason); t.advice != "" && !slices.Contains(advice, t.advice) {
			advice = append(advice, t.advice)
		}
	}
	if len(advice) == 0 {
		advice = []string{adviceToWait}
	}
	return trouble{strings.Join(reasons, "; "), strings.Join(advice, " ")}
}
