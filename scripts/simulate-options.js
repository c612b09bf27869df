import { InvalidArgumentError } from "commander";

/** Seeds are 32-bit, so a larger one would only repeat a smaller. */
export function wholeNumber(text) {
  const number = Number(text);
  if (Number.isInteger(number) && number >= 1 && number < 2 ** 31) return number;
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${2 ** 31 - 1}.`);
}

/** Wrong usage exits 2, as it does for the keelson command. */
export function optionsOf(command) {
  return command
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2))
    .parse()
    .opts();
}
