import { startChat } from "./chat.js";
import { compare, startCompare } from "./compare.js";
import { turns } from "./conversation.js";
import { refreshDocuments, startDocuments } from "./documents.js";
import { notify } from "./dom.js";
import { scrollToQuote } from "./source.js";
import { startUploads } from "./uploads.js";
import { currentView, onView, startViews } from "./views.js";

const compareIfShown = () => currentView() === "compare" && compare();
const report = (error) => notify(error.message, { isError: true });

startViews(turns.length ? "source" : "documents");
startDocuments();
startUploads();
startChat(compareIfShown);
onView((view) => {
  if (view === "source") scrollToQuote();
  if (view === "documents") refreshDocuments().catch(report);
  compareIfShown();
});
refreshDocuments().then(startCompare).then(compareIfShown, report);
