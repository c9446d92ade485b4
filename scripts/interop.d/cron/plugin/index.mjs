// @ts-check
// Keeps what each cron_reconciled gave it, and answers every scheduled turn in place of a model.

/** @param {any} api */
export default function register(api) {
  /** @type {{event: object, cron: any}[]} */
  const snapshots = [];
  api.on("cron_reconciled", (/** @type {object} */ event, /** @type {any} */ ctx) => {
    snapshots.push({ event, cron: ctx.getCron() });
    ctx.abortSignal.addEventListener("abort", () => api.logger.warn("the snapshot has ended"));
  });
  api.on("before_agent_reply", (/** @type {any} */ event) => ({ handled: true, reply: { text: `noted: ${event.cleanedBody}` } }));
  api.registerGatewayMethod("diary.snapshots", () => snapshots.map(({ event }) => event));
  api.registerGatewayMethod("diary.schedule", async () => {
    const { workflow } = api.session;
    const { id } = await workflow.scheduleSessionTurn({ sessionKey: "main", message: "later", tag: "t", at: new Date("2099-01-01T00:00:00Z") });
    const { cron } = snapshots[snapshots.length - 1];
    await cron.update(id, { description: "seen" });
    return { jobs: await cron.list(), ...(await workflow.unscheduleSessionTurnsByTag({ sessionKey: "main", tag: "t" })) };
  });
}
