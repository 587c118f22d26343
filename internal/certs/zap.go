package certs

import (
	"slices"

	"github.com/rs/zerolog"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// routineMessages are certmagic's warnings and errors that tell of normal work, or that an order's own log line repeats.
var routineMessages = []string{
	"ARI window or selected renewal time changed",
	"challenge failed",
	"validating authorization",
}

// zapLogger bridges certmagic's log to ours. Its account of each step is for debugging only.
func zapLogger(log zerolog.Logger) *zap.Logger { return zap.New(zapBridge{log: log}) }

type zapBridge struct {
	log    zerolog.Logger
	fields []zapcore.Field
}

func (zapBridge) Enabled(level zapcore.Level) bool { return level >= zapcore.InfoLevel }

func (zapBridge) Sync() error { return nil }

func (b zapBridge) With(fields []zapcore.Field) zapcore.Core {
	return zapBridge{b.log, slices.Concat(b.fields, fields)}
}

func (b zapBridge) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if b.Enabled(entry.Level) {
		return checked.AddCore(entry, b)
	}
	return checked
}

func (b zapBridge) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	level := zerolog.ErrorLevel
	if entry.Level < zapcore.WarnLevel || slices.Contains(routineMessages, entry.Message) {
		level = zerolog.DebugLevel
	} else if entry.Level == zapcore.WarnLevel {
		level = zerolog.WarnLevel
	}
	if event := b.log.WithLevel(level); event.Enabled() {
		values := zapcore.NewMapObjectEncoder()
		for _, field := range slices.Concat(b.fields, fields) {
			field.AddTo(values)
		}
		event.Fields(values.Fields).Msg(entry.Message)
	}
	return nil
}
