// Package oneway says which of two linked sites writes a tree. It is not for import.
//
// A link's settings say so at first, and turns override them: of those whose glob fits a
// tree, the newest counts. A turn only ever gives trees away, and the site that makes it
// stops writing in the same log entry. The other site is told once it has all that was
// written before, and only then begins.
//
// So the two never both write. Each would have to hold the other's turn as its newest,
// and each holds its own as well. A forced turn, which takes trees, is the exception.
//
// Turns are by glob, and not by tree, so that they cover trees that have yet to be made.
// The log is applied with these functions, so what they return may change only with a level.
package oneway
