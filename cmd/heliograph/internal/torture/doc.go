// Package torture has only tests. They run two linked sites of real heliograph
// processes on loopback, harm them while clients work, and check what the clients
// saw. Each site is two data nodes and a witness. No privileges are needed.
//
//	go test ./cmd/heliograph/internal/torture -v                           # each kind of fault once
//	go test ./cmd/heliograph/internal/torture -v -timeout 0 -duration 30m  # and on for that long
//
// A run with -duration begins at level 1, where each start of a node picks this release or release 1.
// One site is upgraded after an eighth of the time, and the other after a quarter. Such a run also
// sets clocks, for which it builds the command with a patch to package time.
//
// The flag -pause sets the clients' pace, -binary runs another build (with a
// planted bug, or the race detector), and -seed deals the same faults again. The
// seed does not fix the system's scheduling, so a failure keeps its evidence: a
// journal, logs, statuses, stacks and data directories. With -keep, so does a pass.
//
// # Rounds
//
// In each round up to fifteen clients start at each site, using the Go client and plain
// HTTP. A fault strikes each site, and perhaps the link. All is then healed, both
// sites must read protected, every client must succeed again, and the clients stop
// for the checks. The short run ends once each fault has occurred. Later rounds also
// overlap faults, strike again during recovery, and outlast the log and the feed,
// which are 1 MiB. Tombstones are kept for 2 s. A history lasts one round, so memory
// and the time to check do not grow with the run.
//
// # Faults
//
//   - SIGKILL of one node, of all three, or of each data node in turn.
//   - SIGSTOP, also of a primary that is replaced and then thawed while it is cut off.
//   - A node cut off, both ways or one; a cut between two nodes; a slow node.
//   - A link that is cut, both ways or one; that is slow; or that breaks in mid-frame.
//   - Planned failovers, and SIGTERM.
//   - The clocks of one or two nodes set by up to 25 s, either way, and then set right.
//   - A wiped directory, once the other two nodes have every write.
//   - A write torn by a limit on file size; a disk below its reserve; a full disk.
//
// Network faults come from a proxy before each peer port. Full disks are tmpfs mounts
// in a user namespace, at one site. Where the system allows none, as on macOS, the
// run leaves them out and reports a skipped subtest.
//
// # Checks
//
//   - Gets, puts, deletes and conditional writes are linearizable in each site, by
//     porcupine. A refused write must never show, and one of unknown outcome at most once.
//   - Two counters, which both sites add to, equal the sum of the acknowledged adds on
//     every data node. One relies on the client's retries, and one on idempotency keys.
//   - A chain of atomic batches is whole at both sites as soon as the link says that it
//     has been shipped: none lost or applied twice, and no delete undone.
//   - Whenever a wait for the link returns, faults or no faults, the other site has the batch before it.
//   - After both sites write the same keys, in every mode and with expiry, all four data
//     nodes hold the same entries, and the sites' exports are equal.
//   - A transaction over two trees is read whole and within its bounds. No two holders of a lock
//     both write. A watch sees a lease's keys come and go as batches, and never before its TTL.
//   - Each site has an archive, which is killed now and then. In each round one site is restored as of a
//     random moment. Its keys must fit the history as reads made then, and its batches must be whole.
//   - The nodes check and compare their copies every two seconds, and must pass after each round.
//   - A site takes writes while one node is lost, unless it says that it waits for that
//     node. In later rounds a link with no fault of its own must work meanwhile too.
//   - No node panics, logs an error or exits, except for a failed disk, which it must name.
//
// Each wait fails after a minute. The package's other tests give the checkers bad
// histories, counts, chains and listings, which they must refuse.
//
// # Not covered
//
// SIGKILL keeps the page cache, so a missing sync goes unseen. There is no power loss, and no
// damaged or stalled disk. Nor are there secrets within a site, or more nodes or sites.
// Release 1's own clock is never set, and no moment within 25 s of a clock's jump is restored.
// Clients are never cut off from a node. Writes to the same keys at two sites are
// checked to converge, not for which one wins, and no reader looks for half a batch
// while the faults last. Speed is not judged.
package torture
