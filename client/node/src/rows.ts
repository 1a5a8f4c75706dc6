import { create } from "@bufbuild/protobuf";
import { createBadCellError } from "./error.js";
import { type Table, TableSchema } from "./gen/minrisk/v1/table_pb.js";

/**
 * Null means missing. A bigint is sent as a decimal string. NaN, infinities, undefined, dates and
 * other types are rejected.
 */
export type Value = number | bigint | string | boolean | null;

/** Values by field name. */
export type Row = Readonly<Record<string, Value>>;

type Cell = number | string | null;

function toCell(value: unknown, name: string, row?: number): Cell {
  const createError = (problem: string) =>
    createBadCellError(row === undefined ? name : `rows[${row}].${name}`, problem);
  switch (typeof value) {
    case "number":
      if (Number.isFinite(value)) return value;
      throw createError(`${value} is not finite. Send null for a missing value`);
    case "string":
      if (value.isWellFormed()) return value;
      throw createError("the text has an unpaired surrogate");
    case "bigint":
    case "boolean":
      return String(value);
    case "undefined":
      throw createError("the value is undefined. Send null for a missing value");
    default:
      if (value === null) return null;
      throw createError("an object cannot be sent. Send a number, text or null");
  }
}

/** Converts one row to its wire format. */
export function toStruct(row: Row): Record<string, Cell> {
  return Object.fromEntries(Object.keys(row).map((name) => [name, toCell(row[name], name)]));
}

/** If any cell is text, numbers are encoded as text too. The server parses them losslessly. */
function toCells(cells: Cell[]) {
  if (cells.every((cell) => typeof cell !== "string")) {
    return { case: "numbers", value: { values: cells.map((cell) => cell ?? NaN) } } as const;
  }
  const levels = [...new Set(cells)].filter((cell) => cell !== null);
  const codeByLevel = new Map<Cell, number>(levels.map((level, code) => [level, code]));
  const codes = cells.map((cell) => codeByLevel.get(cell) ?? -1);
  return { case: "texts", value: { dictionary: levels.map(String), codes } } as const;
}

/** Converts `rows` to the wire format of a batch. All rows must have the same fields. */
export function toTable(rows: readonly Row[]): Table {
  const names = new Set(rows.flatMap((row) => Object.keys(row)));
  const columns = [...names].map((name) => ({
    name,
    cells: toCells(rows.map((row, index) => toCell(row[name], name, index))),
  }));
  return create(TableSchema, { columns });
}
