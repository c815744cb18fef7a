package engine

import (
	"io"
	"log/slog"
	"os"
	"time"
)

// loggedFile says how far it has been read: at once, and then every two seconds.
type loggedFile struct {
	file       *os.File
	logger     *slog.Logger
	doing      string
	read, size int64
	logged     time.Time
}

func (e *Engine) logReads(file *os.File, doing string) io.Reader {
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return file
	}
	return &loggedFile{file: file, logger: e.Logger, doing: doing, size: info.Size()}
}

func (f *loggedFile) Read(p []byte) (int, error) {
	if time.Since(f.logged) > 2*time.Second {
		f.logger.Info(f.doing, "backup", f.file.Name(), "percent", 100*f.read/f.size)
		f.logged = time.Now()
	}
	n, err := f.file.Read(p)
	f.read += int64(n)
	return n, err
}
