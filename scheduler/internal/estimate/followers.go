package estimate

// Followers are the values whose figures depend on what is learned of their names.
// Figuring a name's many followers again at every change would cost the square of
// their number, so each launch earns a fixed amount of that work: enough to keep
// some thousands current. The zero value is empty.
type Followers[T any] struct {
	byName map[*Name]*following[T]
	stale  []*following[T]
	credit int
}

type following[T any] struct {
	name  *Name
	list  []*Follower[T]
	stale bool
}

// Follower is a value's place among [Followers].
type Follower[T any] struct {
	value T
	of    *following[T]
	at    int
}

// Add has a value follow a name, unless it does already.
func (fs *Followers[T]) Add(f *Follower[T], value T, name *Name) {
	if f.of != nil {
		return
	}
	if f.of = fs.byName[name]; f.of == nil {
		if fs.byName == nil {
			fs.byName = map[*Name]*following[T]{}
		}
		f.of = &following[T]{name: name}
		fs.byName[name] = f.of
	}
	f.value, f.at, f.of.list = value, len(f.of.list), append(f.of.list, f)
}

// Remove undoes [Followers.Add], if that was done.
func (fs *Followers[T]) Remove(f *Follower[T]) {
	if f.of == nil {
		return
	}
	list, last := f.of.list, len(f.of.list)-1
	list[f.at], list[last].at = list[last], f.at
	if list[last], f.of.list = nil, list[:last]; last == 0 {
		delete(fs.byName, f.of.name)
	}
	f.of = nil
}

// Outdate notes that the guesses for a name have changed.
func (fs *Followers[T]) Outdate(name *Name) {
	if of := fs.byName[name]; of != nil && !of.stale {
		of.stale, fs.stale = true, append(fs.stale, of)
	}
}

// Earn is called for each launch, with the most values that have waited at once.
func (fs *Followers[T]) Earn(peak int) { fs.credit = min(fs.credit+max(1, 1<<18/peak), 1<<20) }

// Refresh passes on the values whose figures are out of date, as far as the credit goes.
func (fs *Followers[T]) Refresh(figure func(T)) {
	for len(fs.stale) > 0 && fs.credit > 0 {
		of := fs.stale[0]
		fs.stale[0], fs.stale, of.stale = nil, fs.stale[1:], false
		fs.credit -= len(of.list)
		for _, f := range of.list {
			figure(f.value)
		}
	}
}
