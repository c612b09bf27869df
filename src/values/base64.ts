// The codec also runs in a browser, which has no Buffer. Where there is one, it is many times as fast.
const HAS_BUFFER = typeof Buffer !== "undefined";

export function toBase64(bytes: Uint8Array): string {
  if (HAS_BUFFER) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

export function fromBase64(text: string): Uint8Array {
  return HAS_BUFFER ? Buffer.from(text, "base64") : Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
}

/** A Buffer, or plain bytes where there is no such thing. */
export function bufferOf(bytes: ArrayBuffer): Uint8Array {
  return HAS_BUFFER ? Buffer.from(bytes) : new Uint8Array(bytes);
}
