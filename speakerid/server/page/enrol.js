// The form that adds a voice, from the microphone or from files.

import { ask } from "./dialog.js";
import { $, tell } from "./dom.js";
import { acceptFiles } from "./files.js";
import { addPicker } from "./microphone.js";
import { record } from "./recorder.js";
import { submit } from "./submission.js";
import { wavFile } from "./wav.js";

const field = $("enrol-name");
const notice = $("enrol-notice");

addPicker($("enrol-microphone"));

$("enrol").onsubmit = async (event) => {
  event.preventDefault();
  if ($("record").disabled) return;
  const name = field.value.trim();
  if (!name) {
    tell(notice, "bad", "Type the person’s name first.");
    return field.focus();
  }
  tell(notice);
  $("record").disabled = true;
  const take = await record(name).catch((error) => tell(notice, "bad", error.message));
  $("record").disabled = false;
  $("record").focus();
  if (take) enrol(name, [wavFile(take.blocks, take.rate, `${name}.wav`)], true);
};

acceptFiles($("enrol-drop"), $("enrol-files"), $("people-screen"), async (files) => {
  tell(notice);
  const question = { title: "Whose voice is this?", action: "Enrol", field: { ariaLabel: "Name" } };
  const name = field.value.trim() || (await ask(question));
  if (name) enrol(name, files, false);
});

function enrol(name, files, recorded) {
  // The next person must not be added to this one by oversight.
  const onEnrolled = () => field.value.trim() === name && (field.value = "");
  submit($("submissions"), { name, files, recorded, onEnrolled });
}
