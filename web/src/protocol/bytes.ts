import { bytesToNumberLE, concatBytes, numberToBytesLE } from "@noble/curves/utils.js";

export type Bytes = Uint8Array<ArrayBuffer>;

export const concat = (parts: Uint8Array[]) => concatBytes(...parts) as Bytes;

export const utf8 = (text: string) => new TextEncoder().encode(text);

/** Each field behind its 4-byte little-endian length. */
export function pack(...fields: Uint8Array[]): Bytes {
  return concat(fields.flatMap((field) => [numberToBytesLE(field.length, 4), field]));
}

/** Nothing, unless the data is exactly `count` fields. */
export function unpack(data: Bytes, count: number): Bytes[] | undefined {
  let end = 0;
  const fields = Array.from({ length: count }, () => {
    const start = end + 4;
    end = start + Number(bytesToNumberLE(data.subarray(end, start)));
    return data.slice(start, end);
  });
  return end === data.length ? fields : undefined;
}

export function split(data: Uint8Array, size: number): Uint8Array[] {
  return Array.from({ length: data.length / size }, (_, at) =>
    data.subarray(at * size, (at + 1) * size),
  );
}
