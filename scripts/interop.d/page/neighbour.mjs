// @ts-check
// Another machine on the LAN: it asks for gateways by mDNS, and prints each record that it hears as a line of JSON.
//
//   node neighbour.mjs ITS_OWN_ADDRESS
import { createSocket } from "node:dgram";
import { DNSPacket, QType } from "@homebridge/ciao/lib/coder/DNSPacket.js";
import { Question } from "@homebridge/ciao/lib/coder/Question.js";
import "@homebridge/ciao/lib/coder/records/index.js";

const [group, port, own] = ["224.0.0.251", 5353, process.argv[2]];
const query = DNSPacket.createDNSQueryPacket({ questions: [new Question("_openclaw-gw._tcp.local.", QType.PTR)] }).encode();
const socket = createSocket("udp4");

socket.on("message", (data, from) => {
  const packet = DNSPacket.decode(from, data);
  if (packet.questions.size > 0) return;
  for (const record of [...packet.answers.values(), ...packet.additionals.values()]) {
    const { ttl, port, ipAddress, txt } = /** @type {any} */ (record);
    console.log(JSON.stringify({ from: from.address, ttl, port, ipAddress, txt: txt?.map(String) }));
  }
});
socket.bind(port, () => {
  socket.addMembership(group, own);
  socket.setMulticastInterface(own);
  setInterval(() => socket.send(query, port, group), 1000);
});
