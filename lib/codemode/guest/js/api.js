// @ts-check
// The globals of a cell. This function is called with the results of bridge.js and output.js.
(
/**
 * @param {{take(name: string): any, request(method: string, args: unknown[]): Promise<any>,
 *   setTimeout: Function, clearTimeout: Function, hooks: object}} bridge
 * @param {{handles: WeakMap<object, object>, makeConsole(full: boolean): object, text: Function, json: Function, hooks: object}} output
 */
function (bridge, output) {
  "use strict";
  const { take, request, setTimeout, clearTimeout, hooks } = bridge;
  /**
   * @typedef {{callableName: string, name: string, source: string, label?: string, description?: string,
   *   input?: string, output?: string, namespaceId?: string, path?: string[], apiPath?: string}} Binding
   * @typedef {{kind: "function", path: string[]} | {kind: "object", entries: [string, Scope][]} |
   *   {kind: "array", items: Scope[]} | {kind: "value", value: unknown} | {kind: "lazy"}} Scope
   * @typedef {{path: string, description?: string, content?: string, bytes?: number, server?: string}} ApiFile
   */
  const { freeze, defineProperty } = Object;
  /** @type {Binding[]} */
  const bindings = take("Catalog") ?? [];
  /** @type {{id: string, globalName: string, scope: Scope}[]} */
  const descriptors = take("Namespaces") ?? [];
  /** @type {ApiFile[]} */
  const files = take("ApiFiles") ?? [];
  /** @type {(name: string) => Scope | undefined} */
  const lookup = take("HostLookup");
  take("HostObserveNetworkContent");
  take("SwarmEnabled");

  /** @type {(namespace: unknown, path: string[]) => (...args: unknown[]) => Promise<any>} */
  const remote = (namespace, path) => (...args) => request("namespace", [namespace, path, args]);

  /** Stands in for a server that has not said what it has. Each call then waits for it, or fails with its error.
   * @type {(namespace: string, path: string[]) => unknown} */
  const unlisted = (namespace, path) =>
    new Proxy(remote(namespace, path), {
      get: (_, key) => (typeof key === "string" && key !== "then" && key !== "toJSON" ? unlisted(namespace, [...path, key]) : undefined),
    });

  /** @type {(namespace: string, scope: Scope) => unknown} */
  const build = (namespace, scope) => {
    if (scope.kind === "function") return remote(namespace, scope.path);
    if (scope.kind === "array") return freeze(scope.items.map((item) => build(namespace, item)));
    if (scope.kind !== "object") return scope.kind === "value" ? scope.value : null;
    const object = Object.create(null);
    for (const [key, entry] of scope.entries) {
      if (entry.kind === "lazy") defineProperty(object, key, { get: lazily(namespace, key), enumerable: true });
      else object[key] = build(namespace, entry);
    }
    return freeze(object);
  };

  /** @type {(namespace: string, name: string) => () => unknown} */
  const lazily = (namespace, name) => {
    /** @type {unknown} */
    let found;
    return () => {
      const scope = found ? undefined : lookup(name);
      return (found ??= scope ? build(namespace, scope) : unlisted(namespace, [name]));
    };
  };

  /** @type {Map<string, Function>} */
  const byName = new Map();

  /** Returns the function that calls a tool, and carries what is known of it. @param {Binding} binding */
  const handleOf = (binding) => {
    const { callableName, namespaceId, path, apiPath } = binding;
    if (byName.has(callableName)) return byName.get(callableName);
    const facts = freeze({
      callableName, toolName: binding.name, label: binding.label, description: binding.description ?? "",
      source: binding.source, input: binding.input, output: binding.output, ...(apiPath && { apiPath }),
    });
    const call = path ? remote(namespaceId, path) : (/** @type {unknown} */ input) => request("callValue", [callableName, input]);
    const describe = () =>
      path ? remote(namespaceId, [path[0], "$api"])(path.slice(1).join("."), { schema: true }) : request("describe", [callableName]);
    const handle = Object.defineProperties(Object.assign(call, facts, { describe }), {
      name: { value: callableName },
      toJSON: { value: () => facts },
    });
    byName.set(callableName, freeze(handle));
    output.handles.set(handle, facts);
    return handle;
  };

  const catalog = {
    all: () => freeze(bindings.map(handleOf)),
    /** @param {string} query @param {{limit?: number}} [options] */
    async search(query, options) {
      /** @type {(string | Binding)[]} */
      const hits = await request("search", [query, options]);
      return freeze(hits.map((hit) => (typeof hit === "string" ? byName.get(hit) : handleOf(hit))));
    },
  };

  /** @param {unknown} path */
  const cleanPath = (path) => {
    const parts = String(path ?? "").trim().replace(/^\/+/, "").split("/");
    if (parts.some((part) => part === "" || part === "." || part === "..")) throw new Error("invalid API file path");
    return parts.join("/");
  };
  /** @param {Binding} binding */
  const declarationPath = (binding) => `tools/${binding.callableName}.d.ts`;

  const API = {
    /** @param {unknown} [prefix] */
    async list(prefix) {
      const folder = String(prefix ?? "").trim().replace(/\/+$/, "");
      const wanted = folder && cleanPath(folder) + "/";
      const all = [
        ...files.map(({ path, description, bytes }) => ({ path, description, bytes })),
        ...bindings.map((binding) => ({ path: declarationPath(binding) })),
      ];
      return { files: all.filter(({ path }) => (path + "/").startsWith(wanted)) };
    },
    /** @param {unknown} name */
    async read(name) {
      const path = cleanPath(name);
      const binding = bindings.find((binding) => declarationPath(binding) === path);
      if (binding) return request("describe", [binding.callableName, "declaration"]);
      const file = files.find((file) => file.path === path);
      if (!file) throw new Error("Unknown API file: " + path);
      const content = file.server ? (await remote("mcp", [file.server, "$api"])()).header : file.content;
      return freeze({ path, content, description: file.description, bytes: file.bytes ?? new TextEncoder().encode(content).length });
    },
  };

  /** @type {(method: string) => (value: unknown) => Promise<unknown>} */
  const unary = (method) => (value) => request(method, [value]);
  const namespaces = Object.create(null);
  for (const { id, globalName, scope } of descriptors) namespaces[globalName] = build(id, scope);

  /** @type {(members: object, attributes: PropertyDescriptor) => void} */
  const publish = (members, attributes) => {
    for (const [name, value] of Object.entries(members)) defineProperty(globalThis, name, { value, ...attributes });
  };
  publish(namespaces, { enumerable: true, configurable: true });
  publish(Object.fromEntries(bindings.map((binding) => [binding.callableName, handleOf(binding)])), { enumerable: true, configurable: true });
  publish({
    API: freeze(API),
    catalog: freeze(catalog),
    namespaces: freeze(namespaces),
    skills: freeze({ list: () => request("skillsList", []), read: unary("skillsRead") }),
    results: freeze({ save: unary("resultSave"), load: unary("resultLoad"), delete: unary("resultDelete") }),
    setTimeout,
    clearTimeout,
    console: output.makeConsole(take("FullConsole")),
    text: output.text,
    json: output.json,
    yield_control: unary("yield"),
  }, { enumerable: true });
  publish({ ...hooks, ...output.hooks }, {});
})
