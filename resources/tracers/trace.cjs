// Notes which of a project's lines each test runs, from V8's own coverage.
//
// wisp has Node require this for one run of a check. `wisp/jobs/repair/traced_run.py` describes the files that it reads
// and writes. A test ends when node:test says so, when a runner prints its verdict, or else with the process.
'use strict';

const fs = require('fs');
const inspector = require('inspector');
const Module = require('module');
const path = require('path');
const url = require('url');

const request = JSON.parse(fs.readFileSync(path.join(__dirname, 'request.json'), 'utf8'));
const VERDICT = /^\s*(?:(?<passed>ok \d|[✓✔] )|(?<failed>not ok \d|\d+\) ))/;
const COLOUR = /\x1b\[[\d;]*m/g;

const session = new inspector.Session();
const lineStarts = new Map();
const deadline = Date.now() + 1000 * request.seconds;
let tests = 0;
let hasFailed = false;

function nameInProject(location) {
  const file = location.startsWith('file:') ? url.fileURLToPath(location) : location;
  const isOwn = file.startsWith(request.project + path.sep) && !file.includes('node_modules');
  return isOwn && fs.existsSync(file) ? path.relative(request.project, file) : null;
}

// The offset of each line's first character that is not a space, or -1 for a blank line.
function startsOf(name) {
  if (!lineStarts.has(name)) {
    let offset = 0;
    const lines = fs.readFileSync(path.join(request.project, name), 'utf8').split('\n');
    lineStarts.set(name, lines.map((line) => {
      const indent = line.search(/\S/);
      const start = indent < 0 ? -1 : offset + indent;
      offset += line.length + 1;
      return start;
    }));
  }
  return lineStarts.get(name);
}

// Ranges nest, and the innermost that holds a line says whether it ran.
function linesRun(name, functions) {
  const ranges = functions.flatMap((each) => each.ranges);
  ranges.sort((one, other) => (one.endOffset - one.startOffset) - (other.endOffset - other.startOffset));
  return startsOf(name).flatMap((start, index) => {
    const range = ranges.find((each) => each.startOffset <= start && start < each.endOffset);
    return range && range.count ? [index + 1] : [];
  });
}

function endTest(outcome, name) {
  hasFailed = hasFailed || outcome === 'failed';
  const isWanted = outcome !== 'passed' || Date.now() < deadline;
  session.post('Profiler.takePreciseCoverage', (error, coverage) => {
    if (error || !isWanted) return;
    const lines = {};
    for (const script of coverage.result) {
      const file = nameInProject(script.url);
      if (file && !request.testFiles.includes(file)) lines[file] = linesRun(file, script.functions);
    }
    const row = { test: name ?? `${process.pid} ${++tests}`, outcome, lines };
    fs.appendFileSync(path.join(__dirname, `trace-${process.pid}.jsonl`), `${JSON.stringify(row)}\n`);
  });
}

function endTestsAtPrintedVerdicts() {
  const write = process.stdout.write;
  process.stdout.write = function (text, ...rest) {
    const verdict = typeof text === 'string' && VERDICT.exec(text.replace(COLOUR, ''));
    if (verdict) endTest(verdict.groups.failed ? 'failed' : 'passed');
    return write.call(this, text, ...rest);
  };
}

function endTestsWithNodesRunner() {
  require('node:test').afterEach((test) => {
    if (typeof test.passed === 'boolean') endTest(test.passed ? 'passed' : 'failed');
  });
}

function leaveOutTestFiles() {
  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, file, ...rest) {
    return compile.call(this, request.leftOut.includes(nameInProject(file)) ? '' : source, file, ...rest);
  };
}

function usesNodesRunner() {
  const main = process.argv[1] && nameInProject(process.argv[1]);
  if (!request.testFiles.includes(main)) return false;
  return Boolean(process.env.NODE_TEST_CONTEXT) || fs.readFileSync(process.argv[1], 'utf8').includes('node:test');
}

// The process of `node --test` itself only starts others, and has no inspector.
const runsCode = require('worker_threads').isMainThread && !process.execArgv.includes('--test');

leaveOutTestFiles();
if (request.seconds > 0 && runsCode) {
  session.connect();
  session.post('Profiler.enable');
  session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true });
  if (usesNodesRunner()) {
    endTestsWithNodesRunner();
  } else {
    endTestsAtPrintedVerdicts();
  }
  process.on('exit', (status) => {
    if (!hasFailed) endTest(status ? 'failed' : 'passed');
  });
}
