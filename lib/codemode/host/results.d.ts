interface ResultReference {
  id: string;
  bytes: number;
  /** The items of an array, the keys of an object, or 1. */
  count: number;
  /** What a few samples look like. It is no schema. */
  shape: string;
  /** The start of the JSON. */
  preview: string;
  previewTruncated: boolean;
}

/**
 * JSON kept for later cells: at most 64 values, and by default 10 MiB. Nothing is evicted, so a full store refuses.
 * An object or array that is too large to return is saved by itself: the value is then {truncated, reference}.
 */
declare const results: {
  save(value: unknown): Promise<ResultReference>;
  load(id: string): Promise<unknown>;
  delete(id: string): Promise<boolean>;
};
