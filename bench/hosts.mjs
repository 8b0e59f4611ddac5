// Runs the jobs of hosts.py through node:sqlite, and prints their CPU times in ns as JSON.
import { readFileSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";

const { path, libraries, setup, jobs } = JSON.parse(readFileSync(0, "utf8"));
using db = new DatabaseSync(path, { allowExtension: true });
for (const library of libraries) db.loadExtension(library);
db.exec(setup);

const statements = new Map();
const prepareStatement = (sql) => db.prepare(sql);

function measureJob({
  sql_statements: sqlStatements,
  repeat_count: repeatCount,
}) {
  const start = process.cpuUsage();
  for (let i = 0; i < repeatCount; i++) {
    for (const sql of sqlStatements)
      statements.getOrInsertComputed(sql, prepareStatement).all();
  }
  const { user, system } = process.cpuUsage(start);
  return (user + system) * 1000;
}

console.log(JSON.stringify(jobs.map(measureJob)));
