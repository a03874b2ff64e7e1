import { bytesToNumberLE, concatBytes, numberToBytesLE } from "@noble/curves/utils.js";

export type Bytes = Uint8Array<ArrayBuffer>;

export const concat = (parts: Uint8Array[]) => concatBytes(...parts) as Bytes;

export const utf8 = (text: string) => new TextEncoder().encode(text);

/** Each field behind its 4-byte little-endian length. */
export function pack(...fields: Uint8Array[]): Bytes {
  return concat(fields.flatMap((field) => [numberToBytesLE(field.length, 4), field]));
}

export function unpack(data: Bytes): Bytes[] {
  if (!data.length) return [];
  const end = 4 + Number(bytesToNumberLE(data.subarray(0, 4)));
  return [data.slice(4, end), ...unpack(data.subarray(end))];
}

export function split(data: Uint8Array, size: number): Uint8Array[] {
  return Array.from({ length: data.length / size }, (_, at) =>
    data.subarray(at * size, (at + 1) * size),
  );
}
