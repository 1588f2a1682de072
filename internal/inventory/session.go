package inventory

import (
	"context"

	"hawser.dev/hawser/internal/reason"
)

// A Session is the sole use of an inventory, from [Inventory.Open] until Close.
//
// After a failed save nobody knows what is stored. The session then refuses every
// further save, and the next user reads the store again.
type Session struct {
	inv *Inventory
	// unusable is why the state can no longer be saved.
	unusable error
}

// Open loads the state, and reserves the inventory for the caller, who must Close the session.
func (inv *Inventory) Open(ctx context.Context) (*Session, error) {
	if _, err := inv.Load(ctx); err != nil {
		return nil, err
	}
	inv.inUse = true
	return &Session{inv: inv}, nil
}

// State returns the state, which the caller may change and then Save.
func (s *Session) State() *State { return s.inv.state }

// Damage returns, once, what was wrong with the stored inventory.
func (s *Session) Damage() error {
	err := s.inv.damage
	s.inv.damage = nil
	return err
}

// Touch notes a change that is not worth a write of its own. The next Save or [Inventory.Flush] stores it.
func (s *Session) Touch() { s.inv.touched = true }

// Save stores the state, unless someone else has written since it was read.
func (s *Session) Save(ctx context.Context) error {
	if s.unusable != nil {
		return s.unusable
	}
	inv := s.inv
	inv.touched = false
	inv.staged = false
	inv.state.Serial++
	data, base, err := encodeOnto(inv.base, inv.state)
	inv.base = base
	if err == nil {
		inv.version, err = inv.store.Save(ctx, data, inv.version)
	}
	if err != nil {
		s.unusable = reason.InventoryUnavailable.Errorf("write inventory: %w", err)
		inv.version = ""
		inv.reread = true
		return s.unusable
	}
	inv.serial = inv.state.Serial
	return nil
}

// Delete removes the stored inventory. The session cannot save afterwards.
func (s *Session) Delete(ctx context.Context) error {
	if s.unusable != nil {
		return s.unusable
	}
	s.unusable = reason.InventoryUnavailable.Errorf("write inventory: it was deleted")
	s.inv.state = nil
	return s.inv.deleteStored(ctx)
}

// Close gives the inventory back. The session must not be used afterwards.
func (s *Session) Close() {
	s.inv.inUse = false
	s.inv = nil
}
