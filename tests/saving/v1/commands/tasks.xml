<View>
  <Header value="id" size="5" />
  <Text name="id" value="$id" />
  <Header value="site" size="5" />
  <Text name="site" value="$site" />
  <Header value="guess" size="5" />
  <Text name="guess" value="$guess" />
  <Header value="spread" size="5" />
  <Text name="spread" value="$spread" />
  <Header value="demur_suggestion" size="5" />
  <Text name="demur_suggestion" value="$demur_suggestion" />
  <Header value="demur_likeliest" size="5" />
  <Text name="demur_likeliest" value="$demur_likeliest" />
  <Choices name="your_label" toName="id" choice="single">
    <Choice value="cat" />
    <Choice value="dog" />
    <Choice value="fox" />
  </Choices>
  <TextArea name="your_note" toName="id" placeholder="Note" />
</View>