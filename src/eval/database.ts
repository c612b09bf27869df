/** Apart from the usual database, so that no worker there takes up a run that an eval left unfinished. */
export const EVAL_DATABASE = ".keelson/evals.db";
