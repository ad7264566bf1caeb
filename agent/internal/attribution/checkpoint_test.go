package attribution

import "testing"

func TestAccountsCarryOnFromACheckpoint(t *testing.T) {
	for _, measured := range []bool{true, false} {
		w := newWorld(t)
		w.begin(Config{LocalOnly: true})
		long, short, stranger := w.spawn(nil, "supervisor"), w.spawn(nil, "supervisor"), w.spawn(nil, "stranger")
		work := w.spawn(long, "work")
		w.Started("long", long.pid)
		w.Started("short", short.pid)
		w.run(work, 50)
		w.run(short, 5)
		w.expect("long=50 short=5")
		saved := w.Checkpoint()

		unsaved := w.spawn(nil, "supervisor")
		for p, ticks := range map[*fake]int{work: 100, short: 20, stranger: 30, unsaved: 7} {
			w.run(p, ticks)
		}
		w.end(short)
		w.begin(Config{LocalOnly: true})
		w.Resume(saved)
		if measured {
			w.expect("")
		} else {
			w.Gap()
		}
		w.Started("long", long.pid)
		w.Started("unsaved", unsaved.pid)
		w.Exited("short", 0.25)
		w.run(work, 10)
		if measured {
			w.expect("long=160 short=25. unsaved=0?")
			w.run(work, 1)
			w.expect("long=161 unsaved=0?")
			continue
		}
		for _, task := range w.second().Tasks {
			if task.Unknown == "" {
				t.Errorf("%+v is known across a gap", task)
			}
		}
	}
}
