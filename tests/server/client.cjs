// A streamed conversation with tools, through the official client. It prints the last reply.
const { OpenAI } = require("openai");

async function main({ url, key, system, result, schema, lines }) {
  const client = new OpenAI({ baseURL: url, apiKey: key, maxRetries: 0 });
  const tools = [{ type: "function", function: { name: "find", parameters: schema } }];
  const messages = [{ role: "system", content: system }];
  for (const line of lines) {
    messages.push({ role: "user", content: line });
    while (messages.at(-1).role !== "assistant") {
      const stream = client.chat.completions.stream({ model: "gpt-4o", messages, tools });
      const { role, content, tool_calls } = await stream.finalMessage();
      messages.push({ role, content, tool_calls });
      for (const call of tool_calls ?? []) messages.push({ role: "tool", tool_call_id: call.id, content: result });
    }
  }
  console.log(messages.at(-1).content);
}

main(JSON.parse(require("node:fs").readFileSync(0, "utf8")));
