package attribution

import "testing"

// board has half of the energy above idle, and these users.
func board(index string, uses map[int]float64) Board {
	list := func() map[int]float64 { return uses }
	return Board{Names: []string{index, "GPU-" + index + "abc"}, Share: 0.5, Processes: list, Use: list}
}

func expectBoards(w *world, tr *Tracker, want string, boards ...Board) {
	w.t.Helper()
	w.pass(100)
	split := tr.Split(240e6, 1, 40, boards...)
	if checkBalance(w.t, split, 240e6); describe(split) != want {
		w.t.Fatalf("got %q, want %q", describe(split), want)
	}
}

func TestABoardGoesToThoseWhoHoldOrUseIt(t *testing.T) {
	const hidden = 9999
	w := newWorld(t)
	w.begin(Config{})
	stranger, holder := w.spawn(nil, "render"), w.spawn(nil, "supervisor")
	w.Started("a", holder.pid)
	w.Holds("a", []string{"GPU-0a"})
	worker := w.spawn(w.executor("b", "s", ""), "train")

	expectBoards(w, w.Tracker, "a=100 b=100", board("0", map[int]float64{hidden: 90}), board("1", map[int]float64{worker.pid: 0}))
	expectBoards(w, w.Tracker, "a=125 b=150", board("0", map[int]float64{hidden: 20, worker.pid: 40, stranger.pid: 20}), board("1", nil))
	// Under MIG no use is known, and a list trails the end of a process.
	delete(w.processes, worker.parent)
	w.end(worker)
	expectBoards(w, w.Tracker, "a=175 b=200", board("0", map[int]float64{worker.pid: 0}), board("1", map[int]float64{hidden: 90}))
}

func TestASlurmJobHoldsTheBoardsThatSlurmNames(t *testing.T) {
	w := onSlurm(t, "n1")
	w.spawn(nil, "train", "SLURM_JOB_ID=7", "SLURMD_NODENAME=n1", "SLURM_JOB_GPUS=1", "CUDA_VISIBLE_DEVICES=0")
	w.second()
	expectBoards(w, w.Jobs(), "7=100", board("1", nil))
	expectBoards(w, w.Jobs(), "7=100", board("0", nil))
}
