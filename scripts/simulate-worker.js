// Plays each seed that its parent sends, on the build that its argument names.
const { simulate } = await import(`${process.argv[2]}/simulation.js`);

process.on("message", async (seed) => process.send(await simulate(seed)));
process.send("ready");
