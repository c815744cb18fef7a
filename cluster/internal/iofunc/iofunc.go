package iofunc

// Reader makes a function an [io.Reader].
type Reader func([]byte) (int, error)

func (f Reader) Read(data []byte) (int, error) { return f(data) }

// Writer makes a function an [io.Writer].
type Writer func([]byte) (int, error)

func (f Writer) Write(data []byte) (int, error) { return f(data) }
