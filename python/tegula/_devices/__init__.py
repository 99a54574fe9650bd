"""What the machine has, and where work goes. The language, the compiler and the runtime all ask here."""
