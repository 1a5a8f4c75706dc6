package minrisk

import (
	"database/sql"
	"errors"
	"fmt"
	"math"
	"math/big"
	"testing"
	"time"

	"minrisk.invalid/minrisk/minriskv1"
)

func TestValuesAreEncodedLosslessly(t *testing.T) {
	income := 52000
	for _, c := range []struct{ value, expected any }{
		{nil, nil},
		{int8(-3), -3.0},
		{&income, 52000.0},
		{(*int)(nil), nil},
		{sql.NullFloat64{}, nil},
		{sql.NullString{String: "car", Valid: true}, "car"},
		{true, "true"},
		{int64(1 << 53), 9007199254740992.0},
		{int64(-1<<53 - 1), "-9007199254740993"},
		{uint64(math.MaxUint64), "18446744073709551615"},
		{^uint(0) - 1, fmt.Sprint(^uint(0) - 1)},
		{new(big.Int).Lsh(big.NewInt(1), 70), "1180591620717411303424"},
	} {
		row, err := Row{"x": c.value}.Struct()
		if actual := row.AsMap()["x"]; err != nil || actual != c.expected {
			t.Errorf("%#v converted to %#v, %v; expected %#v", c.value, actual, err, c.expected)
		}
	}
}

func TestAnUnsupportedValueIsRejectedWithItsFieldPath(t *testing.T) {
	rows := []Row{{}} // An absent field is not a missing value.
	for _, value := range []any{math.NaN(), math.Inf(1), time.Now(), []byte("a"), []int{1}, "\xff"} {
		rows = append(rows, Row{"x": value})
	}
	for _, row := range rows {
		_, err := Table([]Row{{"x": 1}, row})
		var rejection *Error
		if !errors.As(err, &rejection) || rejection.Cells[0].Field != "rows[1].x" {
			t.Errorf("%#v returned %v", row, err)
		}
	}
}

func TestOnlyLoopbackIsPlaintextByDefault(t *testing.T) {
	for options, expected := range map[Options]string{
		{Server: "127.0.0.2:1"}:                     "insecure",
		{Server: "[::1]:1"}:                         "insecure",
		{Server: "localhost:1"}:                     "insecure",
		{Server: "risk.invalid:1", Plaintext: true}: "insecure",
		{Server: "risk.invalid:1"}:                  "tls",
		{Server: "127.0.0.1.invalid:1"}:             "tls",
		{Server: "192.0.2.1:1"}:                     "tls",
	} {
		transport, err := options.loadTransportCredentials()
		if err != nil || transport.Info().SecurityProtocol != expected {
			t.Errorf("%+v returned %v, %v; expected %s", options, transport, err, expected)
		}
	}
}

func TestAUniqueRequestIDIsGeneratedUnlessSet(t *testing.T) {
	getSentID := func(request *minriskv1.DecideRequest) string {
		return ensureRequestID(request).(*minriskv1.DecideRequest).RequestId
	}
	request := &minriskv1.DecideRequest{Model: "credit"}
	if first, second := getSentID(request), getSentID(request); first == "" || first == second {
		t.Errorf("the ids are %q and %q", first, second)
	}
	if id := getSentID(&minriskv1.DecideRequest{RequestId: "explicit"}); id != "explicit" {
		t.Errorf("the explicit id changed to %q", id)
	}
}
