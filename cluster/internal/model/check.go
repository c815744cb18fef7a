package model

import (
	"fmt"
	"strings"
)

// CopiesDiffer is the warning that a check has found copies to differ, perhaps in these trees.
func CopiesDiffer(trees []string) string {
	where := ""
	if len(trees) == 1 {
		where = " in tree " + trees[0]
	} else if len(trees) > 1 {
		where = " in trees " + strings.Join(trees, ", ")
	}
	return fmt.Sprintf("THE COPIES DIFFER%s, with no damage to explain it, so none is replaced: "+
		"compare the nodes' stale reads, start the wrong one empty, and run 'verify'", where)
}

// CopyIsDamaged is the warning that a check has found damage.
func CopyIsDamaged(member, damage string) string {
	return fmt.Sprintf("the copy on %s is damaged (%s): check its disk. It is seeded again once another copy "+
		"has passed a whole check and the site can spare it; if there is no other, take a backup now, and restore it", member, damage)
}
