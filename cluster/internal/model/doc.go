// Package model says once what every layer must agree on: the errors, the limits,
// what makes a request valid, and the status. It does no I/O, and is not for import.
package model
