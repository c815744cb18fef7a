// Package fronttest lets the fronts' tests make HTTP requests of a real node, and check
// the replies. It is not for import.
package fronttest
