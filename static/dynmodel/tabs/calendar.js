import { Pane } from "./pane.js";

new Pane().followChanges();
