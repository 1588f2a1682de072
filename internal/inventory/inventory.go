package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
)

// A Store keeps one inventory's bytes. Its contract is that of apply.Store.
type Store interface {
	Load(ctx context.Context) (data []byte, version string, err error)
	Save(ctx context.Context, data []byte, version string) (next string, err error)
	Delete(ctx context.Context) error
}

// ErrInUse is returned for a use of the store while a [Session] is open.
var ErrInUse = errors.New("a run is using it")

// An Inventory caches the stored state in memory between syncs. Only a [Session]
// changes the state, and while one is open whatever else would use the store fails with
// [ErrInUse]. So there is never a second state beside the one that a run records in.
//
// It is not safe for concurrent use.
type Inventory struct {
	store   Store
	state   *State // nil until it is read
	version string
	// base is that of the last large inventory that was read or written. The next save builds on it.
	base *base
	// serial is the highest State.Serial that is known to have been stored.
	serial int64
	// reread is set if the store may differ from state, which is then only a memory.
	reread   bool
	onRewind *func() // a pointer, since apply.Inventory has to stay comparable
	// clusterID replaces formerClusterID in the state.
	formerClusterID, clusterID string

	refused *Refused // nil until it is asked for
	damage  error
	touched bool // the state has changes that were not worth a write
	staged  bool // the state has changes that the next run must save
	inUse   bool
}

// New returns an inventory that reads the store when it is first needed.
func New(store Store) *Inventory {
	return &Inventory{store: store}
}

// Expect says which serial the store is known to have reached. Load calls onRewind whenever it finds an earlier state.
func (inv *Inventory) Expect(serial int64, onRewind func()) {
	inv.serial = serial
	inv.onRewind = &onRewind
}

// RenameCluster says that the cluster with an ID may be recorded under a former one. The next save stores the new ID.
func (inv *Inventory) RenameCluster(former, id string) {
	inv.formerClusterID = former
	inv.clusterID = id
	if inv.state != nil {
		inv.renameCluster(inv.state)
	}
}

func (inv *Inventory) renameCluster(state *State) {
	if state.Cluster != "" && state.Cluster == inv.formerClusterID {
		state.Cluster = inv.clusterID
	}
}

// Recheck makes the next Load read the store again.
func (inv *Inventory) Recheck() { inv.reread = true }

// Load returns the state, which the caller must not change.
//
// A damaged inventory proves nothing, so it reads as empty. One that is older than the last
// one saved reads as [afterRewind] says. [Session.Damage] tells of both.
func (inv *Inventory) Load(ctx context.Context) (*State, error) {
	if inv.inUse {
		return nil, reason.InventoryUnavailable.Errorf("read inventory: %w", ErrInUse)
	}
	if inv.state != nil && !inv.reread {
		return inv.state, nil
	}
	stored, version, err := inv.read(ctx)
	if err != nil {
		return nil, err
	}
	inv.renameCluster(stored)
	unchanged := inv.state != nil && version == inv.version && stored.Serial == inv.state.Serial
	inv.reread = false
	inv.version = version
	switch {
	case unchanged:
	case stored.Serial < inv.serial:
		inv.rewind(stored)
	default:
		inv.state = stored
		inv.serial = stored.Serial
	}
	return inv.state, nil
}

func (inv *Inventory) read(ctx context.Context) (state *State, version string, err error) {
	data, version, err := inv.store.Load(ctx)
	if err == nil && version != "" {
		state, inv.base, err = decode(data)
	}
	if errors.Is(err, ErrDamaged) {
		inv.damage = fmt.Errorf("%w; rendered objects are adopted again, and no others are ever deleted", err)
	} else if err != nil {
		return nil, "", reason.InventoryUnavailable.Default(fmt.Errorf("read inventory: %w", err))
	}
	return cmp.Or(state, &State{Entries: map[kube.Ref]Entry{}}), version, nil
}

func (inv *Inventory) rewind(stored *State) {
	inv.state = afterRewind(stored, inv.state, inv.serial)
	inv.touched = true
	inv.damage = cmp.Or(inv.damage, ErrRewound)
	if inv.onRewind != nil {
		(*inv.onRewind)()
	}
}

// Peek returns the state that is in memory, or nil, and never reads the store. While a
// session is open that is the session's state, so a run's Readiness callback sees the
// entries that the run has recorded so far. The caller must not change it.
func (inv *Inventory) Peek() *State { return inv.state }

// Copy returns a copy of the state, for a caller that stores nothing. It also works while a session is open.
// Damage says what was wrong with the stored inventory.
func (inv *Inventory) Copy(ctx context.Context) (state *State, damage, err error) {
	if !inv.inUse {
		if _, err := inv.Load(ctx); err != nil {
			return nil, nil, err
		}
	}
	return inv.state.Clone(), inv.damage, nil
}

// SaveChartState stores a chart's random values, and the token that confirmed them if they needed one.
func (inv *Inventory) SaveChartState(ctx context.Context, values []byte, confirmed string) error {
	return inv.change(ctx, func(state *State) {
		state.ChartState = values
		state.ChartConfirmed = confirmed
	})
}

// change edits the state and saves it.
func (inv *Inventory) change(ctx context.Context, edit func(*State)) error {
	session, err := inv.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	edit(session.State())
	return session.Save(ctx)
}

// Flush stores the changes that sessions only noted with [Session.Touch].
func (inv *Inventory) Flush(ctx context.Context) error {
	if !inv.touched || inv.state == nil || inv.reread {
		return nil
	}
	session, err := inv.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Save(ctx)
}

// Delete removes the stored inventory, also one that cannot be read.
func (inv *Inventory) Delete(ctx context.Context) error {
	if inv.inUse {
		return reason.InventoryUnavailable.Errorf("delete inventory: %w", ErrInUse)
	}
	inv.state = nil
	return inv.deleteStored(ctx)
}

func (inv *Inventory) deleteStored(ctx context.Context) error {
	inv.serial = 0
	if err := inv.store.Delete(ctx); err != nil {
		return reason.InventoryUnavailable.Errorf("delete inventory: %w", err)
	}
	return nil
}
