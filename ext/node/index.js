"use strict";

const path = require("node:path");

/** @type {Record<string, string>} */
const suffixes = { darwin: "dylib", win32: "dll" };

/** @returns {string} */
function getLoadablePath() {
  // The package installs anywhere, since sqlite-bloom/filter needs no library.
  const currentPlatform = `${process.platform}-${process.arch}`;
  const { builtFor = currentPlatform } =
    /** @type {{ name: string, builtFor?: string }} */ (
      require("./package.json")
    );
  if (builtFor !== currentPlatform) {
    throw new Error(
      `this package's library was built for ${builtFor}; run \`make npm\` on ${currentPlatform}`,
    );
  }
  return path.join(__dirname, `bloom.${suffixes[process.platform] ?? "so"}`);
}

/** @param {import("./index").Database} db */
function load(db) {
  db.loadExtension(getLoadablePath());
}

module.exports = { getLoadablePath, load };
