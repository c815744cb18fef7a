// Package model says once what every layer must agree on: the errors, the limits,
// what makes a request valid, and what comes of one. It does no I/O, and is not for
// import.
//
// The status is the exception. It is declared once, in package kv, because an alias
// there would hide its fields from users' documentation.
package model
