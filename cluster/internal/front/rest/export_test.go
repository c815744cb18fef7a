package rest

// Routes lets the tests of access find every one.
var Routes = routes

// HoldProfiler stands for a profile that is being taken.
func HoldProfiler() (release func()) {
	profiling.Lock()
	return profiling.Unlock
}
