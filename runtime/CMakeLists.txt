weft_add_folders(EXCLUDE "_cuda$")
