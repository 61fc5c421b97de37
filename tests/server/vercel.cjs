// An agent's run through the Vercel AI SDK, which sends replies back as references. It prints the last reply.
const { createOpenAI } = require("@ai-sdk/openai");
const { generateText, stepCountIs, tool } = require("ai");
const { z } = require("zod");

async function main([baseURL, apiKey, system, prompt]) {
  const read = tool({
    description: "Read a log.",
    inputSchema: z.object({ step: z.number() }),
    execute: ({ step }) => Array.from({ length: 40 }, (_, row) => `step ${step} row ${row} is fine`).join("\n"),
  });
  const model = createOpenAI({ baseURL, apiKey })("gpt-5.5");
  const { text } = await generateText({ model, system, prompt, tools: { read }, stopWhen: stepCountIs(100), maxRetries: 0 });
  console.log(text);
}

main(process.argv.slice(2));
