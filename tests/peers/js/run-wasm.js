// Cargo's runner for wasm32-unknown-unknown tests, which print nothing and trap when they fail.
// JavaScript's clock is the only import that they get.

import assert from 'node:assert'
import { readFile } from 'node:fs/promises'

const program = await WebAssembly.compile(await readFile(process.argv[2]))
let clockReads = 0

/** @type {Record<string, WebAssembly.ModuleImports>} */
const imports = {}
for (const { module, name } of WebAssembly.Module.imports(program)) {
  imports[module] ??= {}
  imports[module][name] = () => {
    assert.match(name, /^__wbg_now_/, `the test called ${name}`)
    clockReads += 1
    return Date.now()
  }
}

const { exports } = await WebAssembly.instantiate(program, imports)
const main = /** @type {(argc: number, argv: number) => number} */ (exports.main)
assert.equal(main(0, 0), 0)
assert.ok(clockReads > 0, 'no test ran')
