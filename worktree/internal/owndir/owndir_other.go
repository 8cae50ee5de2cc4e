//go:build !linux

package owndir

import (
	"errors"
	"os"
)

// Identify needs Linux.
func Identify(string) (ID, error) { return ID{}, errors.ErrUnsupported }

// Lock needs Linux.
func Lock(string) (*os.File, error) { return nil, errors.ErrUnsupported }

// Locked needs Linux.
func Locked(string) (bool, error) { return false, errors.ErrUnsupported }

// ReadFile needs Linux.
func ReadFile(string, int64) ([]byte, error) { return nil, errors.ErrUnsupported }

// Remove needs Linux.
func Remove(string) error { return errors.ErrUnsupported }
