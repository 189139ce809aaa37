// A recorded run of a kernel, as views/loops describes it, and what it means for each cell.

// Where a cell has several claims, the last of these wins.
export const CELL_STATES = ["untouched", "stored", "other", "tile", "earlier", "now"];
const [, STORED, OTHER, TILE, EARLIER, NOW] = CELL_STATES.keys();

export function tapeOf(data) {
  const accessOf = ([buffer, runs, description]) => {
    const [reads, writes, stride, width] = data.descriptions[description];
    return { buffer, runs, reads, writes, stride, width };
  };
  return data.moments.map(([statement, path, accesses]) => ({
    statement: data.statements[statement],
    path,
    accesses: accesses.map(accessOf),
  }));
}

/** For each buffer at moment `now`: its cells' states, the cells that the tile writes, and where to look. */
export function statesAt(data, tape, now) {
  const { statement, path } = tape[now];
  const states = data.buffers.map(() => new Map());
  const tiles = data.buffers.map(() => new Set());
  const sights = data.buffers.map(() => ({ tile: [], latest: [] }));
  const born = data.buffers.map(({ births }) => births?.findLast((moment) => moment <= now) ?? 0);
  // Each iteration of each loop has its own number, so one comparison covers the loops outside it.
  const shares = (other, depth) => depth === 0 || other.path[depth - 1] === path[depth - 1];

  tape.forEach((moment, at) => {
    const same = moment.statement === statement;
    let state = 0;
    if (at === now) state = NOW;
    else if (same && at < now && shares(moment, statement.along ?? 0)) state = EARLIER;
    else if (shares(moment, statement.tile) && (same || statement.tile > 0)) state = same ? TILE : OTHER;
    if (!state && at > now) return;
    for (const { buffer, runs, writes } of moment.accesses) {
      const ends = [runs.at(-1)[0] + runs.at(-1)[1] - 1, runs[0][0]];
      const sight = sights[buffer];
      if (state) sight.tile = [ends[0], sight.tile[1] ?? ends[1]];
      if (at === now || (at < now && !state)) sight.latest = ends;
      const claim = state || (writes && at >= born[buffer] ? STORED : 0);
      for (const [start, count] of claim ? runs : []) {
        for (let cell = start; cell < start + count; cell++) {
          if (!(states[buffer].get(cell) > claim)) states[buffer].set(cell, claim);
          if (writes && claim >= TILE) tiles[buffer].add(cell);
        }
      }
    }
  });
  const isRunning = (buffer) => tape[now].accesses.some((access) => access.buffer === buffer);
  const focus = sights.map(({ tile, latest }, buffer) => (isRunning(buffer) ? [...tile, ...latest] : [...latest, ...tile]));
  return { states, tiles, focus };
}

export function indexOfCell(cell, shape) {
  const index = [];
  for (const size of shape.toReversed()) {
    index.unshift(cell % size);
    cell = Math.floor(cell / size);
  }
  return index;
}

/** The cells of an access as a subscript, such as "3, 8:16". */
export function subscript(runs, shape) {
  const first = indexOfCell(runs[0][0], shape);
  const last = indexOfCell(runs.at(-1)[0] + runs.at(-1)[1] - 1, shape);
  const count = runs.reduce((sum, run) => sum + run[1], 0);
  const range = (i, axis) => (i === last[axis] ? i : last[axis] + 1 - i === count ? `${i}:${i + count}` : `${i}…${last[axis]}`);
  return first.map(range).join(", ") || "()";
}
