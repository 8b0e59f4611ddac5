/** The module that bridge.c and the core compile to, in base64. `make npm` writes wasm.js. */
export const wasm: string;
