package minrisk

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"reflect"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/structpb"

	"minrisk.invalid/minrisk/minriskv1"
)

// A Row holds values by field name: numbers, strings, bools, pointers to them, and any
// [driver.Valuer], such as sql.NullFloat64. Nil means missing.
//
// An integer that a float64 would round is sent as a decimal string. NaN, infinities, times and
// other types are rejected.
type Row map[string]any

// Struct converts the row to its wire format.
func (r Row) Struct() (*structpb.Struct, error) {
	cells := make(map[string]any, len(r))
	for _, name := range slices.Sorted(maps.Keys(r)) {
		var err error
		if cells[name], err = toCell(r[name]); err != nil {
			return nil, newBadCellError(name, err)
		}
	}
	return structpb.NewStruct(cells)
}

// Table converts rows to the wire format of a batch. All rows must have the same fields.
func Table(rows []Row) (*minriskv1.Table, error) {
	fields := Row{}
	for _, row := range rows {
		maps.Copy(fields, row)
	}
	table := &minriskv1.Table{}
	cells := make([]any, len(rows))
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for i, row := range rows {
			value, present := row[name]
			cell, err := toCell(value)
			if !present {
				err = errors.New("other rows have this field. Send nil for a missing value")
			}
			if err != nil {
				return nil, newBadCellError(fmt.Sprintf("rows[%d].%s", i, name), err)
			}
			cells[i] = cell
		}
		table.Columns = append(table.Columns, toColumn(name, cells))
	}
	return table, nil
}

// toCell returns nil, a finite float64 or a string.
func toCell(value any) (any, error) {
	const maxExactInteger = 1 << 53
	if integer, ok := value.(*big.Int); ok && integer != nil {
		return integer.String(), nil
	}
	if v := reflect.Indirect(reflect.ValueOf(value)); v.CanUint() && v.Uint() > maxExactInteger {
		return fmt.Sprint(v.Uint()), nil
	}
	if converted, err := driver.DefaultParameterConverter.ConvertValue(value); err == nil {
		switch converted := converted.(type) {
		case nil:
			return nil, nil
		case bool:
			return fmt.Sprint(converted), nil
		case string:
			if !utf8.ValidString(converted) {
				return nil, errors.New("the text is not UTF-8")
			}
			return converted, nil
		case int64:
			if converted < -maxExactInteger || converted > maxExactInteger {
				return fmt.Sprint(converted), nil
			}
			return float64(converted), nil
		case float64:
			if math.IsNaN(converted) || math.IsInf(converted, 0) {
				return nil, fmt.Errorf("%v is not finite. Send nil for a missing value", converted)
			}
			return converted, nil
		}
	}
	return nil, fmt.Errorf("a %T cannot be sent. Send a number, text or nil", value)
}

// toColumn encodes numbers as text too if any cell is text. The server parses them losslessly.
func toColumn(name string, cells []any) *minriskv1.Column {
	numbers := make([]float64, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case nil:
			numbers[i] = math.NaN()
		case float64:
			numbers[i] = cell
		default:
			return &minriskv1.Column{Name: name, Cells: &minriskv1.Column_Texts{Texts: toTexts(cells)}}
		}
	}
	return &minriskv1.Column{
		Name: name, Cells: &minriskv1.Column_Numbers{Numbers: &minriskv1.Numbers{Values: numbers}},
	}
}

func toTexts(cells []any) *minriskv1.Texts {
	texts := &minriskv1.Texts{Codes: make([]int32, len(cells))}
	codes := map[any]int32{nil: -1}
	for i, cell := range cells {
		if _, known := codes[cell]; !known {
			codes[cell] = int32(len(texts.Dictionary))
			texts.Dictionary = append(texts.Dictionary, fmt.Sprint(cell))
		}
		texts.Codes[i] = codes[cell]
	}
	return texts
}
