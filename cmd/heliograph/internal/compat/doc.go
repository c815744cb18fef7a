// Package compat has only tests. They hold this release to release 1, which they
// build from the repository's history, and run both as real processes on loopback.
//
//	go test ./cmd/heliograph/internal/compat -v
//	go test ./cmd/heliograph/internal/compat -count 1 -run GoAPI -api
//
// Release 1's source is unpacked once into the user's cache directory, so that Go's
// build cache serves later runs. Where git, tar or the commit is missing, as in a
// source archive or a shallow clone, the tests skip. With REQUIRE_RELEASE_1
// set, they fail instead.
//
// # Checks
//
//   - Each release's Go client and command work against the other's site. The program
//     in testdata/client is compiled against both, and testdata/command.txtar is played by both.
//   - Every command, flag and HTTP route of release 1 is still there.
//   - A linked site is upgraded node by node, by SIGKILL and under load, and loses
//     nothing. Until the last node is upgraded, any can go back or be seeded again.
//   - Once the level is raised, release 1 is refused. With --max-level 1 it never is.
//   - Founders of mixed releases found a site at level 1, and new ones at level 2.
//   - A directory and a backup that release 1 wrote open whole.
//   - At level 1, data nodes of the two releases hold the same bytes, whichever is primary.
//   - With -api, apidiff finds no incompatible change to the promised Go API. The
//     tool is pinned in .ci/apidiff.mod, which keeps it out of users' dependencies.
package compat
