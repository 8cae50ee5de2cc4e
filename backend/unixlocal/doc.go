// Package unixlocal is the backend for a workspace on this machine.
package unixlocal
