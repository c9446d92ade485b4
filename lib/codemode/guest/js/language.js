// @ts-check
// Parts of the language that OpenClaw's engine has and ours lacks.
(function () {
  "use strict";
  /** Defines members as built-ins are: not enumerable. @type {(target: object, members: object) => void} */
  const add = (target, members) => {
    for (const [name, value] of Object.entries(members)) {
      if (!(name in target)) Object.defineProperty(target, name, { value, writable: true, configurable: true });
    }
  };
  Reflect.deleteProperty(globalThis, "Atomics");

  const dispose = Symbol("Symbol.dispose");
  const asyncDispose = Symbol("Symbol.asyncDispose");
  Object.defineProperties(Symbol, { dispose: { value: dispose }, asyncDispose: { value: asyncDispose } });

  class SuppressedError extends Error {
    /** @param {unknown} error @param {unknown} suppressed @param {string} [message] */
    constructor(error, suppressed, message) {
      super(message);
      add(this, { error, suppressed });
    }
  }
  Object.defineProperty(SuppressedError.prototype, "name", { value: "SuppressedError", writable: true, configurable: true });

  /** Throws what a series of cleanups threw, the later errors suppressing the earlier. @param {unknown[]} errors */
  const rethrow = (errors) => {
    if (errors.length > 0) throw errors.reduce((earlier, later) => new SuppressedError(later, earlier));
  };

  /** @param {symbol[]} keys the methods that dispose of a value, the preferred first */
  const stackOf = (keys) =>
    class Stack {
      /** @type {(() => unknown)[] | undefined} */
      #cleanups = [];
      /** Takes the cleanups, the last first. @param {Stack} stack */
      static take(stack) {
        const cleanups = stack.#cleanups ?? [];
        stack.#cleanups = undefined;
        return cleanups.reverse();
      }
      #open() {
        if (!this.#cleanups) throw new ReferenceError("the stack is already disposed");
        return this.#cleanups;
      }
      get disposed() {
        return !this.#cleanups;
      }
      /** @param {() => unknown} cleanup */
      defer(cleanup) {
        if (typeof cleanup !== "function") throw new TypeError("not a function");
        this.#open().push(cleanup);
      }
      /** @param {unknown} value @param {(value: unknown) => unknown} cleanup */
      adopt(value, cleanup) {
        this.defer(cleanup?.bind(undefined, value));
        return value;
      }
      /** @param {any} value */
      use(value) {
        if (value != null) this.defer(keys.map((key) => value[key]).find(Boolean)?.bind(value));
        return value;
      }
      move() {
        const moved = Reflect.construct(this.constructor, []);
        moved.#cleanups = this.#open();
        this.#cleanups = undefined;
        return moved;
      }
    };

  class DisposableStack extends stackOf([dispose]) {
    dispose() {
      const errors = [];
      for (const cleanup of DisposableStack.take(this)) {
        try {
          cleanup();
        } catch (error) {
          errors.push(error);
        }
      }
      rethrow(errors);
    }
    [dispose]() {
      this.dispose();
    }
  }

  class AsyncDisposableStack extends stackOf([asyncDispose, dispose]) {
    async disposeAsync() {
      const errors = [];
      for (const cleanup of AsyncDisposableStack.take(this)) {
        try {
          await cleanup();
        } catch (error) {
          errors.push(error);
        }
      }
      rethrow(errors);
    }
    [asyncDispose]() {
      return this.disposeAsync();
    }
  }

  /** @param {Iterable<unknown>[]} iterables @param {{mode?: string, padding?: Iterable<unknown>}} [options] */
  function* zip(iterables, { mode = "shortest", padding = [] } = {}) {
    if (!["shortest", "longest", "strict"].includes(mode)) throw new TypeError("invalid mode");
    const iterators = Array.from(iterables, (iterable) => iterable[Symbol.iterator]());
    const fillers = [...padding];
    try {
      for (;;) {
        const steps = iterators.map((iterator) => iterator.next());
        if (steps.every((step) => step.done)) return;
        if (mode !== "longest" && steps.some((step) => step.done)) {
          if (mode === "strict") throw new TypeError("mismatched inputs");
          return;
        }
        yield steps.map((step, i) => (step.done ? fillers[i] : step.value));
      }
    } finally {
      for (const iterator of iterators) iterator.return?.();
    }
  }

  add(globalThis, { SuppressedError, DisposableStack, AsyncDisposableStack });
  add(Reflect.get(globalThis, "Iterator"), { zip });
  add(Array, {
    /** @param {any} items @param {(item: unknown, index: number) => unknown} [map] @param {unknown} [self] */
    async fromAsync(items, map, self) {
      const all = [];
      for await (const item of items[Symbol.asyncIterator] || items[Symbol.iterator] ? items : Array.from(items)) {
        all.push(map ? await map.call(self, item, all.length) : item);
      }
      return all;
    },
  });
  add(Error, {
    /** @param {object} target */
    captureStackTrace(target) {
      const value = new Error().stack?.replace(/.*\n/, "");
      Object.defineProperty(target, "stack", { value, writable: true, configurable: true });
    },
  });
})
